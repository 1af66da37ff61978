//! The `CF` commands.

mod basics;
mod bulk;
mod distinct;
mod dumps;
mod faults;
mod generic_commands;
mod memory;
mod model;
mod persistence;
mod promises;
mod recorded_replies;
mod redisbloom;
mod settings;

/// The usual prelude, with servers whose clients send `CF` commands.
mod prelude {
    use std::ops::Range;

    pub use crate::prelude::*;

    pub const NATIVE: &str = FORMATS[0];
    pub const REDISBLOOM: &str = FORMATS[1];

    pub fn start() -> (Server, Client) {
        start_with("", "")
    }

    pub fn start_with(config: &str, load_arguments: &str) -> (Server, Client) {
        let server = Server::new(config, load_arguments).with_family(Family::Cf).started();
        let client = server.client();
        (server, client)
    }

    pub fn node(config: &str, load_arguments: &str) -> Server {
        crate::topology::node(config, load_arguments).with_family(Family::Cf)
    }

    /// Options that only a native filter takes, or nothing in the other format.
    pub fn if_native<'a>(format: &str, options: &'a str) -> &'a str {
        if format == NATIVE { options } else { "" }
    }

    /// Sends the numbers to a bulk command and its key, as items of four bytes. Returns the count of ones.
    #[track_caller]
    pub fn bulk(client: &mut Client, line: &str, numbers: Range<u32>) -> usize {
        let mut ones = 0;
        for first in numbers.clone().step_by(500_000) {
            let data: Vec<u8> = (first..numbers.end).take(500_000).flat_map(u32::to_le_bytes).collect();
            ones += client.with::<usize>(line, ("COUNT", "WIDTH", 4, data));
        }
        ones
    }

    /// All that must be equal in a copy of a filter.
    #[track_caller]
    pub fn state(client: &mut Client, key: &str) -> (String, Value) {
        (client.digest_of(key), client.get(&format!("CF.INFO {key} ALL")))
    }
}
