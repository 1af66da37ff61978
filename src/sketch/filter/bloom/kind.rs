//! What the kinds of filter that are made of Bloom layers have in common.

use super::layer::{LayerFacts, Store};
use crate::base::cost::Cost;
use crate::base::cpu::Kernel;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::faults::{Coming, Faults};
use crate::sketch::filter::batch::Added;
use crate::sketch::filter::params::Params;

/// The figures of BF.INFO.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    pub capacity: u64,
    pub items: u64,
    pub layers: usize,
}

/// A filter whose state is a header and layers of bits. Dumps and copies rely on two facts about it:
/// a filter that counts no items has no bit set, and adding only ever sets bits.
///
/// A batch holds at most `BATCH` items. The caller fills `found` and `new` with `false`.
pub trait BloomKind {
    fn contains(&self, kernel: Kernel, items: &[&[u8]], found: &mut [bool], env: &dyn Env);
    fn contains_one(&self, kernel: Kernel, item: &[u8], env: &dyn Env) -> bool;
    fn add(&mut self, kernel: Kernel, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Added;
    fn clear(&mut self);

    /// Adds one item and says whether it was new, if that can be done without the work of a batch.
    fn try_add_one(&mut self, _: Kernel, _: &[u8]) -> Option<bool> {
        None
    }

    fn foresee(&self, _: Coming, _: &dyn Env) -> Faults {
        Faults::default()
    }

    /// The time that the filter was last advanced to, or `None` if its items never expire.
    fn time(&self) -> Option<u64> {
        None
    }

    /// Whether advancing to `now` would change the filter.
    fn is_behind(&self, _now: u64) -> bool {
        false
    }

    /// Advances to `now`, and returns whether any layers expired.
    fn advance(&mut self, _now: u64) -> bool {
        false
    }

    /// The next time at which enough memory expires to be worth waking for.
    fn wake_time(&self) -> Option<u64> {
        None
    }

    fn params(&self) -> Params;
    fn counts(&self, env: &dyn Env) -> Counts;
    fn facts(&self, env: &dyn Env) -> Vec<LayerFacts>;
    /// The allocations outside the `BloomFilter` itself.
    fn cost(&self) -> Cost;
    /// What a new filter will still allocate on its way to its capacity.
    fn later_cost(&self) -> Cost {
        Cost::default()
    }
    /// How many layers were added because the filter was full.
    fn growths(&self) -> usize;
    /// About how many cache lines an item touches once `items` more have been added.
    fn probes_after(&self, items: u64) -> usize;
    /// The size of the layer that the next growth step would add.
    fn next_step(&self) -> Result<u64>;

    /// The layers in stored order, by index from 0.
    fn store(&self, index: usize) -> Option<&Store>;
    fn store_mut(&mut self, index: usize) -> Option<&mut Store>;
    /// Everything but the bits. `dump_epoch` is for the formats that can store it.
    fn header(&self, dump_epoch: u32) -> Vec<u8>;
}
