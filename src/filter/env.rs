//! What a filter may ask of its surroundings: the time, room to grow, and RDB streams.

use super::params::MAX_BYTES;
use crate::error::{Error, Result};

/// The surroundings of a filter: the server, or a test.
pub trait Env {
    /// Milliseconds since 1970.
    fn now(&self) -> u64;
    /// Whether a filter of `held` bytes may take `extra` more.
    fn admit(&self, extra: Cost, held: u64) -> Result<()>;
    /// Whether this write already took effect elsewhere: it comes from the primary or a file.
    fn is_replay(&self) -> bool;
    /// Whether an RDB file can hold a string of this many bytes.
    fn check_string(&self, _bytes: u64) -> Result<()> {
        Ok(())
    }
}

/// Surroundings whose clock stands at the given time.
pub struct AsOf<'a>(pub &'a dyn Env, pub u64);

impl Env for AsOf<'_> {
    fn now(&self) -> u64 {
        self.1
    }

    fn admit(&self, extra: Cost, held: u64) -> Result<()> {
        self.0.admit(extra, held)
    }

    fn is_replay(&self) -> bool {
        self.0.is_replay()
    }

    fn check_string(&self, bytes: u64) -> Result<()> {
        self.0.check_string(bytes)
    }
}

/// The price of some allocations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub bytes: u64,
    /// What counts against `maxmemory`: jemalloc rounds each block up to one of four sizes for
    /// every doubling.
    pub charged: u64,
}

impl Cost {
    pub fn of_block(bytes: u64) -> Self {
        Self { bytes, charged: bytes.next_multiple_of((bytes.next_power_of_two() / 8).max(8)) }
    }

    /// Checks that a filter of `held` bytes may take this much more.
    pub(super) fn admit(self, held: u64, env: &dyn Env) -> Result<()> {
        if self.bytes + held > MAX_BYTES {
            return Err(Error::TooLarge { most: MAX_BYTES });
        }
        env.admit(self, held)
    }
}

impl std::ops::Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, charged: self.charged + other.charged }
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, cost| sum + cost)
    }
}

pub trait RdbWriter {
    fn unsigned(&mut self, value: u64);
    fn double(&mut self, value: f64);
    fn bytes(&mut self, value: &[u8]);
}

pub trait RdbReader {
    fn unsigned(&mut self) -> Result<u64>;
    fn double(&mut self) -> Result<f64>;
    fn bytes(&mut self) -> Result<Box<[u8]>>;
}
