//! The native format: cache-line-blocked layers, hashed with seeded XXH3.

pub mod header;
mod layout;
pub mod merge;
mod model;

use std::f64::consts::PI;

pub use layout::Blocked;

use super::chain::{Chain, Scheme};
use super::env::Env;
use super::layer::{Hash, Layer, LayerFacts};
use super::memory::LINE_BYTES;
use super::params::{Format, LOOSEST_ERROR, MAX_CAPACITY, Params};
use super::plain::Standalone;
use crate::error::Result;

/// What a chain is for, which decides how it spends its error and how it grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Scaling,
    /// NONSCALING. It still grows for a RedisBloom primary, whose filter can take a few more items
    /// because it has other false positives.
    Fixed,
    /// One time slice of a window.
    Generation,
}

#[derive(Clone, Copy, Debug)]
pub struct Native {
    seed: u64,
    error: f64,
    expansion: u16,
    role: Role,
}

impl Native {
    pub fn new(seed: u64, error: f64, expansion: u16, role: Role) -> Self {
        Self { seed, error, expansion, role }
    }

    /// The scheme of a filter without a window.
    pub fn plain(params: &Params) -> Self {
        let seed = params.seed.unwrap_or_default();
        match params.scaling {
            true => Self::new(seed, params.error, params.expansion, Role::Scaling),
            false => Self::new(seed, params.error, 0, Role::Fixed),
        }
    }

    /// A chain of one layer that has no memory yet.
    pub fn plan_chain(self, capacity: u64) -> Chain<Self> {
        Chain::new(self, self.plan_layer(capacity, 0))
    }

    fn plan_layer(&self, capacity: u64, depth: usize) -> Layer<Blocked> {
        let (shape, lines) = model::size(capacity, self.rate(depth));
        Layer::planned(shape, capacity, lines as usize * LINE_BYTES)
    }

    /// A layer's share of the error. The first has a fixed part. The others divide the rest as
    /// 1/4 : 1/9 : 1/16 and so on, which sums to it at any depth and shrinks slowly.
    fn rate(&self, depth: usize) -> f64 {
        let first = if self.role == Role::Fixed { 0.98 } else { 2.0 / 3.0 };
        let share = match depth {
            0 => first,
            _ => (1.0 - first) / (PI * PI / 6.0 - 1.0) / ((depth + 1) * (depth + 1)) as f64,
        };
        self.error.min(LOOSEST_ERROR) * share
    }
}

impl Scheme for Native {
    type Shape = Blocked;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Hash {
        let hash = xxhash_rust::xxh3::xxh3_128_with_seed(item, self.seed);
        Hash(hash as u64, (hash >> 64) as u64)
    }

    fn may_grow(&self, env: &dyn Env) -> bool {
        self.role != Role::Fixed || env.is_replay()
    }

    fn next_layer(&self, newest: &Layer<Blocked>, depth: usize) -> Result<Layer<Blocked>> {
        let last = newest.store.capacity;
        // Where overflow is usually slight, the first step is small.
        let capacity = match (self.role, depth) {
            (Role::Fixed, 1) => last.div_ceil(32),
            (Role::Fixed, _) => last * 2,
            (Role::Generation, 1) => last.div_ceil(4),
            _ => last * u64::from(self.expansion),
        };
        Ok(self.plan_layer(capacity.min(MAX_CAPACITY), depth))
    }

    fn facts(&self, layer: &Layer<Blocked>, depth: usize) -> LayerFacts {
        let bytes = layer.store.bits.len() as u64;
        LayerFacts {
            bytes,
            bits: bytes * 8,
            hashes: u32::from(layer.shape.probes) * u32::from(layer.shape.words),
            hash_width: 128,
            capacity: layer.store.capacity,
            items: layer.store.items,
            rate: self.rate(depth),
            current_rate: model::rate(layer.shape, lines(layer), layer.store.items),
        }
    }
}

impl Standalone for Native {
    fn params(chain: &Chain<Self>) -> Params {
        let Self { seed, error, expansion, role } = chain.scheme;
        Params {
            format: Format::Native,
            error,
            capacity: chain.layers[0].store.capacity,
            expansion,
            scaling: role != Role::Fixed,
            seed: Some(seed),
            window: None,
        }
    }

    fn header(chain: &Chain<Self>, era: u32) -> Vec<u8> {
        header::encode(&Self::params(chain), era, |out| header::put_chain(out, chain))
    }
}

fn lines(layer: &Layer<Blocked>) -> u64 {
    (layer.store.bits.len() / LINE_BYTES) as u64
}
