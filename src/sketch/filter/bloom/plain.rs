//! A filter that consists of a single chain, with no time window.

use super::chain::{Chain, Scheme};
use super::kind::{BloomKind, Counts};
use super::layer::{LayerFacts, Store};
use crate::base::cost::Cost;
use crate::base::cpu::Kernel;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::faults::{Coming, Faults};
use crate::sketch::filter::batch::Added;
use crate::sketch::filter::params::Params;

impl<S: Scheme> BloomKind for Chain<S> {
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

    fn foresee(&self, call: Coming, env: &dyn Env) -> Faults {
        Chain::foresee(self, call, env)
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

    fn growths(&self) -> usize {
        self.layers.len() - 1
    }

    fn probes_after(&self, items: u64) -> usize {
        Chain::probes_after(self, if S::params(self).scaling { items } else { 0 })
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

    fn header(&self, dump_epoch: u32) -> Vec<u8> {
        S::header(self, dump_epoch)
    }
}
