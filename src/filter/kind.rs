//! What a kind of filter must provide.

use super::chain::{Chain, Scheme};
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
    pub grew: bool,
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
    /// At most how many layers a lookup goes through once `items` more have been added.
    fn layers_after(&self, items: u64) -> usize;
    /// The size of the layer that the next growth step would add.
    fn next_step(&self) -> Result<u64>;

    /// The layers in stored order, by index from 0.
    fn store(&self, index: usize) -> Option<&Store>;
    fn store_mut(&mut self, index: usize) -> Option<&mut Store>;
    /// Everything but the bits. `era` is for the formats that can store it.
    fn header(&self, era: u32) -> Vec<u8>;
}

/// A scheme whose chain is a whole filter.
pub trait Standalone: Scheme + Sized {
    fn params(chain: &Chain<Self>) -> Params;
    fn header(chain: &Chain<Self>, era: u32) -> Vec<u8>;
}

impl<S: Standalone> Kind for Chain<S> {
    fn contains(&self, kernel: Kernel, items: &[&[u8]], found: &mut [bool], _: &dyn Env) {
        self.contains_batch(kernel, items, found);
    }

    fn add(&mut self, kernel: Kernel, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Added {
        self.add_batch(kernel, items, new, env)
    }

    fn contains_one(&self, kernel: Kernel, item: &[u8], _: &dyn Env) -> bool {
        Chain::contains_one(self, kernel, item)
    }

    fn try_add_one(&mut self, kernel: Kernel, item: &[u8]) -> Option<bool> {
        Chain::try_add_one(self, kernel, item)
    }

    fn clear(&mut self) {
        Chain::clear(self);
    }

    fn params(&self) -> Params {
        S::params(self)
    }

    fn counts(&self, _: &dyn Env) -> Counts {
        Counts { capacity: self.capacity(), items: self.items(), layers: self.layers.len() }
    }

    fn facts(&self, _: &dyn Env) -> Vec<LayerFacts> {
        Chain::facts(self).collect()
    }

    fn cost(&self) -> Cost {
        Chain::cost(self)
    }

    fn layers_after(&self, items: u64) -> usize {
        if S::params(self).scaling { Chain::layers_after(self, items) } else { self.layers.len() }
    }

    fn next_step(&self) -> Result<u64> {
        Ok(self.plan_growth()?.cost().bytes)
    }

    fn store(&self, index: usize) -> Option<&Store> {
        self.layers.get(index).map(|layer| &layer.store)
    }

    fn store_mut(&mut self, index: usize) -> Option<&mut Store> {
        self.layers.get_mut(index).map(|layer| &mut layer.store)
    }

    fn header(&self, era: u32) -> Vec<u8> {
        S::header(self, era)
    }
}
