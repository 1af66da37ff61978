//! The module in real servers. `REDIS_SERVER` names the program.

mod commands;
mod host;
mod program;
#[path = "../support/sealing.rs"]
#[allow(dead_code)]
mod sealing;
#[path = "../support/mod.rs"]
mod support;
mod system;
mod topology;
#[path = "../support/world.rs"]
#[allow(dead_code)]
mod world;

/// What nearly every test needs.
mod prelude {
    pub use redis::Value;

    pub use crate::support::client::{Client, Dump, Family, error_text};
    pub use crate::support::server::{Server, at_least, is_valkey, wait_until};
    pub use crate::support::{allowed, assert_contains, fixture, items, rounds};

    /// The load arguments for each format.
    pub const FORMATS: [&str; 2] = ["FORMAT native", "FORMAT redisbloom"];

    /// An AOF whose rewrites go through the module, not through an RDB preamble.
    pub const PLAIN_AOF: &str = "appendonly yes\naof-use-rdb-preamble no";

    pub fn start() -> (Server, Client) {
        start_with("", "")
    }

    pub fn start_with(config: &str, load_arguments: &str) -> (Server, Client) {
        let server = Server::new(config, load_arguments).started();
        let client = server.client();
        (server, client)
    }
}
