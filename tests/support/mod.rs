//! What the tests and the benchmarks share. Each of them uses only a part.
#![allow(dead_code)]

pub mod client;
pub mod server;

use std::path::{Path, PathBuf};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// `prefix:n` for each n.
pub fn items(prefix: &str, numbers: std::ops::Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("{prefix}:{number}")).collect()
}

/// The most false positives that `probes` lookups at `rate` give, short of four standard deviations.
pub fn allowed(rate: f64, probes: usize) -> usize {
    let mean = rate * probes as f64;
    (mean + 4.0 * mean.sqrt()) as usize
}

/// `make soak` runs the long versions.
pub fn rounds(short: u64, long: u64) -> u64 {
    if std::env::var_os("SOAK").is_some() { long } else { short }
}

/// The size of a benchmark: `ITEMS` if it is set.
pub fn item_count(default: u64) -> u64 {
    let text = std::env::var("ITEMS").ok().filter(|text| !text.is_empty());
    text.map_or(default, |text| text.parse::<f64>().expect("ITEMS should be a number") as u64)
}

#[track_caller]
pub fn assert_contains(text: impl AsRef<str>, part: impl AsRef<str>) {
    let (text, part) = (text.as_ref(), part.as_ref());
    assert!(text.contains(part), "{text:?} does not contain {part:?}");
}
