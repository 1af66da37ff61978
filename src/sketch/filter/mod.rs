//! Filters: sets that may call an absent item present, and never the reverse.

pub mod batch;
pub mod bf;
pub(crate) mod bloom;
pub mod cf;
pub mod cf_params;
pub mod dump;
pub mod params;
pub(crate) mod pending;
pub(crate) mod table;
pub(crate) mod window;

use arrayvec::ArrayVec;

use self::batch::{Added, Answers};
use self::params::Format;
use super::stored::Stored;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::faults::{Coming, Faults};

/// What the commands need of a filter of any type.
pub trait Filter: Stored {
    fn format(&self) -> Format;
    fn contains_one(&self, item: &[u8], env: &dyn Env) -> bool;
    /// Looks up at most `BATCH` items. `found` arrives as all `false`.
    fn contains_batch(&self, items: &[&[u8]], found: &mut [bool], env: &dyn Env);
    /// Adds at most `BATCH` items. `new` arrives as all `false`.
    fn add_batch(&mut self, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Added;
    /// Empties the filter, and says whether it held anything.
    fn clear(&mut self) -> bool;
    /// About how many cache lines an item touches once `items` more have been added.
    fn probes_after(&self, items: u64) -> usize;
    /// The untouched pages that a call will use, if they may be many.
    fn foresee(&self, call: Coming, env: &dyn Env) -> Faults;

    /// Whether the filter may be one that each server created for itself, from a command that left its size to
    /// the settings. Such a filter has RedisBloom's format or [`params::REPLAY_SEED`].
    fn may_be_sized_by_settings(&self) -> bool;

    /// The time that the filter has been moved on to, if it depends on the clock.
    fn time(&self) -> Option<u64> {
        None
    }

    /// How long an item is present at least, if items expire.
    fn lifetime_ms(&self) -> Option<u64> {
        None
    }

    /// Whether the filter depends on the clock, and has yet to be moved on to `now`.
    fn is_behind(&self, _now: u64) -> bool {
        false
    }

    /// An empty filter with the same parameters and the time of `env`, if the filter depends on the clock.
    fn restarted(&self, _: &dyn Env) -> Result<Option<Self>> {
        Ok(None)
    }

    /// Moves the filter on to the time of this write, and says whether that changed it.
    fn catch_up(&mut self, _: &dyn Env) -> Result<bool> {
        Ok(false)
    }

    /// Appends to `found` whether each item may have been added.
    #[inline(always)]
    fn contains<'a>(&self, mut items: impl Iterator<Item = &'a [u8]>, found: &mut Answers, env: &dyn Env) {
        let mut batch = ArrayVec::new();
        while let Some(found) = batch::next(&mut items, &mut batch, found) {
            self.contains_batch(&batch, found, env);
        }
    }

    /// Adds items until one is refused, and appends to `new` whether each was absent before.
    #[inline(always)]
    fn add<'a>(&mut self, items: impl Iterator<Item = &'a [u8]>, new: &mut Answers, env: &dyn Env) -> Added {
        batch::write(items, new, |items, new| self.add_batch(items, new, env))
    }
}
