//! The filters on their own, without a server.

mod accuracy;
mod batches;
mod dumps;
mod fuzzed;
#[path = "../support/fuzzing.rs"]
mod fuzzing;
mod merging;
#[path = "../support/mod.rs"]
mod support;
mod windows;
#[path = "../support/world.rs"]
mod world;

use bloomline::filter::{Format, Params};

/// Seeded, so that each test sees the same bits every time.
fn native(error: f64, capacity: u64) -> Params {
    Params { error, capacity, seed: Some(7), ..Params::DEFAULT }
}

fn windowed(error: f64, capacity: u64, seconds: u32) -> Params {
    Params { window: seconds.try_into().ok(), ..native(error, capacity) }
}

fn redisbloom(error: f64, capacity: u64) -> Params {
    Params { format: Format::RedisBloom, seed: None, ..native(error, capacity) }
}

/// Numbers that no test adds.
fn strangers(count: usize) -> std::ops::Range<u64> {
    1 << 50..(1 << 50) + count as u64
}
