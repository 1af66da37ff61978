//! What a `BF` filter of any kind tells of itself.

use super::params::Params;
use crate::base::env::Env;

/// The figures of BF.INFO.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    pub capacity: u64,
    pub items: u64,
    pub layers: usize,
}

/// What BF.DEBUG and BF.INFO tell of a layer.
#[derive(Clone, Copy, Debug)]
pub struct LayerFacts {
    pub bytes: u64,
    pub bits: u64,
    pub hashes: u32,
    pub hash_width: u32,
    pub capacity: u64,
    pub items: u64,
    /// The rate that the layer is sized for.
    pub rate: f64,
    /// The rate that it is expected to have with the items that it holds.
    pub current_rate: f64,
}

pub trait Facts {
    fn params(&self) -> Params;
    fn counts(&self, env: &dyn Env) -> Counts;
    fn layer_facts(&self, env: &dyn Env) -> Vec<LayerFacts>;
    /// How many layers were added because the filter was full.
    fn growths(&self) -> usize;
    /// About how many cache lines an item touches once `items` more have been added.
    fn probes_after(&self, items: u64) -> usize;
    /// What a new filter will still allocate on its way to its capacity.
    fn later_bytes(&self) -> u64;
    /// The bytes of the layer that a new filter would add once it is full, if it can grow.
    fn next_step(&self) -> Option<u64>;
}
