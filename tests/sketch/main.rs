//! The data structures on their own, without a server.

mod count_min;
mod cpu;
mod cuckoo;
mod filter;
mod fuzzed;
#[path = "../support/fuzzing.rs"]
mod fuzzing;
#[path = "../support/round_trip.rs"]
mod round_trip;
#[path = "../support/sealing.rs"]
mod sealing;
#[path = "../support/mod.rs"]
mod support;
mod t_digest;
mod top_k;
#[path = "../support/world.rs"]
mod world;
