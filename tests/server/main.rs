//! The module in real servers. `REDIS_SERVER` names the program.

mod aof;
mod bulk;
mod citizen;
mod clients;
mod cluster;
mod commands;
mod crashes;
mod damage;
mod examples;
mod expansion;
mod failed_replay;
mod growth;
mod half_loaded;
mod large_layers;
mod loader;
mod loading;
mod memory;
mod memory_guard;
mod model;
mod persistence;
mod recorded_replies;
mod redisbloom;
mod released;
mod replication;
mod reshaping;
mod scripts;
mod settings;
mod sparse;
mod subscribers;
#[path = "../support/mod.rs"]
mod support;
mod swapdb;
mod topology;
mod windows;

/// What nearly every test needs.
mod prelude {
    pub use redis::Value;

    pub use crate::support::client::{Client, Dump, error_text};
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
