//! Filters: sets that may call an absent item present, and never the reverse.

pub mod batch;
pub mod bf;
pub(crate) mod bloom;
pub mod cf;
pub mod cf_params;
pub mod cuckoo;
pub mod dump;
pub mod facts;
pub(crate) mod header;
pub(crate) mod hint;
pub(crate) mod layers;
pub mod params;
pub(crate) mod pending;
pub mod slices;
pub(crate) mod table;
pub(crate) mod window;

use arrayvec::ArrayVec;

use self::batch::{Answers, Outcome};
use self::params::Format;
use self::pending::BATCH;
use self::slices::Clock;
pub use self::table::layer::GROWTH as TABLE_GROWTH;
use super::stored::Stored;
use crate::base::env::Env;
use crate::base::error::Result;

/// What the commands need of a filter of any type.
pub trait Filter: Stored {
    fn format(&self) -> Format;
    fn contains_one(&self, item: &[u8], env: &dyn Env) -> bool;
    /// Looks up at most `BATCH` items. `found` arrives as all `false`.
    fn contains_batch(&self, items: &[&[u8]], found: &mut [bool], env: &dyn Env);
    /// Adds at most `BATCH` items. `new` arrives as all `false`.
    fn add_batch(&mut self, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Outcome;
    /// Empties the filter, and says whether it held anything.
    fn clear(&mut self) -> bool;
    /// About how many cache lines an item touches once `items` more have been added.
    fn probes_after(&self, items: u64) -> usize;

    /// Whether the filter may be one that each server created for itself, from a command that left its size to
    /// the settings. Such a filter has RedisBloom's format or [`params::REPLAY_SEED`].
    fn may_be_sized_by_settings(&self) -> bool;

    /// The time that the filter has been moved on to, if its items expire.
    fn clock(&self) -> Option<Clock> {
        None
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

    /// [`Self::add_batch`] for only those items that look absent.
    fn add_absent(&mut self, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Outcome {
        self.contains_batch(items, new, env);
        let places: ArrayVec<_, BATCH> =
            (0..items.len()).filter(|&at| !std::mem::take(&mut new[at])).collect();
        let (absent, mut answers) =
            (ArrayVec::<_, BATCH>::from_iter(places.iter().map(|&at| items[at])), [false; BATCH]);
        let added = if absent.is_empty() {
            Outcome::default()
        } else {
            self.add_batch(&absent, &mut answers[..absent.len()], env)
        };
        places.iter().zip(answers).for_each(|(&at, answer)| new[at] = answer);
        let done = places.get(added.done).copied().unwrap_or(items.len());
        Outcome { done, left_out: new[..done].contains(&false), ..added }
    }

    /// Adds items until one is refused, and appends to `new` whether each was absent before.
    #[inline(always)]
    fn add<'a>(
        &mut self,
        items: impl Iterator<Item = &'a [u8]>,
        new: &mut Answers,
        env: &dyn Env,
    ) -> Outcome {
        batch::write(items, new, |items, new| self.add_batch(items, new, env))
    }
}
