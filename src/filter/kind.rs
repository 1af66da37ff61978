//! What a kind of filter must provide.

use super::env::{Cost, Env};
use super::kernel::Kernel;
use super::layer::{LayerFacts, Store};
use super::params::Params;
use crate::error::{Error, Result};

/// The outcome of adding items.
#[derive(Debug, Default)]
pub struct Added {
    /// The items dealt with: all of them, unless `error` stopped the rest.
    pub done: usize,
    pub changed: bool,
    /// Whether it allocated: for a growth step, or for the next generation of a window.
    pub grew: bool,
    /// The layers that were added because the filter was full.
    pub growths: u32,
    pub error: Option<Error>,
}

/// The figures of BF.INFO.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    pub capacity: u64,
    pub items: u64,
    pub layers: usize,
}

/// A kind of filter. Batches hold at most `BATCH` items, and answers arrive as `false`.
pub trait Kind {
    fn contains(&self, kernel: Kernel, items: &[&[u8]], found: &mut [bool], env: &dyn Env);
    fn contains_one(&self, kernel: Kernel, item: &[u8], env: &dyn Env) -> bool;
    fn add(&mut self, kernel: Kernel, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Added;
    fn clear(&mut self);

    /// Adds one item and says whether it was new, if that can be done without the work of a batch.
    fn try_add_one(&mut self, _: Kernel, _: &[u8]) -> Option<bool> {
        None
    }

    fn params(&self) -> Params;
    fn counts(&self, env: &dyn Env) -> Counts;
    fn facts(&self, env: &dyn Env) -> Vec<LayerFacts>;
    /// The allocations outside the `Filter` itself.
    fn cost(&self) -> Cost;
    /// About how many cache lines an item touches once `items` more have been added.
    fn probes_after(&self, items: u64) -> usize;
    /// The size of the layer that the next growth step would add.
    fn next_step(&self) -> Result<u64>;

    /// The layers in stored order, by index from 0.
    fn store(&self, index: usize) -> Option<&Store>;
    fn store_mut(&mut self, index: usize) -> Option<&mut Store>;
    /// Everything but the bits. `era` is for the formats that can store it.
    fn header(&self, era: u32) -> Vec<u8>;
}
