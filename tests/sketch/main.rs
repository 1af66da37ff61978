//! The data structures on their own, without a server.

mod cuckoo;
mod filter;
mod fuzzed;
#[path = "../support/fuzzing.rs"]
mod fuzzing;
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/world.rs"]
mod world;
