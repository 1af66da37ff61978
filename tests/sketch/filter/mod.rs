//! The filters.

mod accuracy;
mod batches;
mod dumps;
mod merging;
mod table;
mod window_model;
mod windows;

use bloomline::sketch::filter::params::{Format, Params};

/// Seeded, so that each test sees the same bits every time.
fn native(error: f64, capacity: u64) -> Params {
    Params { error, capacity, seed: Some(7), ..Params::DEFAULT }
}

/// Below a rate of 1e-12 a window is made of generations of Bloom filters, as in release 0.1.0.
const GENERATIONS: f64 = 1e-13;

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
