//! The filters.

mod accuracy;
mod batches;
mod dumps;
mod merging;
mod table;
mod windows;

use bloomline::sketch::filter::params::{Format, Params};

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
