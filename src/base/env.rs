//! What a data structure may ask of its surroundings: the time, and room to grow.

use super::error::{Error, Result};
use super::memory::cost::{Cost, MAX_BYTES};

/// The surroundings of a value: the server, or a test.
pub trait Env {
    /// Milliseconds since 1970.
    fn now(&self) -> u64;
    /// Checks that a value that now uses `held` bytes may allocate `extra` more. Call the free function
    /// [`admit`] instead, which also enforces [`MAX_BYTES`].
    fn admit(&self, extra: Cost, held: u64) -> Result<()>;
    /// Whether this write already took effect elsewhere: it comes from the primary or a file.
    fn is_replay(&self) -> bool;

    /// Whether [`Self::now`] is the time at which this write first ran. In a replay, that is so only if
    /// the replicated command carries the time.
    fn knows_write_time(&self) -> bool {
        !self.is_replay()
    }

    /// Refuses a write that depends on the clock, if replicas could not be told the time.
    fn check_clock(&self) -> Result<()> {
        Ok(())
    }

    /// Refuses a string that is too long for the server to load from an RDB file.
    fn check_string(&self, _bytes: u64) -> Result<()> {
        Ok(())
    }
}

/// Checks that a value of `held` bytes may take `extra` more.
pub fn admit(env: &dyn Env, extra: Cost, held: u64) -> Result<()> {
    if extra.bytes + held > MAX_BYTES {
        return Err(Error::TooLarge { most: MAX_BYTES });
    }
    env.admit(extra, held)
}
