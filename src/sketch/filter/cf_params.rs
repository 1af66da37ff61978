//! What a filter that can delete is created from, and what it tells of itself.

use super::params::Format;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CfParams {
    pub format: Format,
    /// The false-positive rate of the whole filter. RedisBloom's format has no choice of it.
    pub error: f64,
    /// The items that the first layer holds.
    pub capacity: u64,
    /// These three shape a filter in RedisBloom's format. A native one only reports them back,
    /// except that an expansion of 0 keeps it from growing.
    pub bucket_size: u8,
    pub max_iterations: u16,
    pub expansion: u16,
    /// `None` in RedisBloom's format, and for "choose one at random".
    pub seed: Option<u64>,
    /// Whether the filter holds each item once, in place of counting repeats.
    pub distinct: bool,
}

/// A distinct filter takes a false positive for a repeat, and can then lose the item when its twin is deleted. So
/// its error rate has to be tiny.
pub const DISTINCT_ERROR: f64 = 1e-12;
pub const LOOSEST_DISTINCT_ERROR: f64 = 1e-9;

impl CfParams {
    pub const DEFAULT: Self = Self {
        format: Format::Native,
        error: 2.0 / 255.0,
        capacity: 1024,
        bucket_size: 2,
        max_iterations: 20,
        expansion: 1,
        seed: None,
        distinct: false,
    };

    /// The expansion as a filter keeps it: a power of two, or 0. It must be within its range.
    pub fn rounded_expansion(&self) -> u16 {
        if self.expansion == 0 { 0 } else { self.expansion.next_power_of_two() }
    }

    /// The buckets of a first layer in RedisBloom's format.
    pub fn buckets(&self) -> u64 {
        (self.capacity / u64::from(self.bucket_size)).next_power_of_two()
    }
}

/// The figures of CF.INFO.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CfCounts {
    /// The items that the present layers can hold.
    pub capacity: u64,
    pub layers: usize,
    /// Adds less deletions.
    pub items: u64,
    /// Deletions since the last compaction.
    pub deletes: u64,
    /// The false-positive rate to expect from the filter as it stands.
    pub current_error: f64,
}
