//! The native format: cache-line-blocked layers, hashed with seeded XXH3.

pub mod blocked;
pub mod header;
mod model;
pub mod union;

use std::f64::consts::PI;
use std::thread::LocalKey;

use self::blocked::Blocked;
use super::chain::{Chain, Scheme};
use super::layer::BloomLayer;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::hash::Hash;
use crate::base::memory::cache::LINE_BYTES;
use crate::sketch::filter::facts::LayerFacts;
use crate::sketch::filter::header::{LAYERS_VERSION, encode};
use crate::sketch::filter::hint::{Hasher, Hint};
use crate::sketch::filter::params::{Format, LOOSEST_ERROR, MAX_CAPACITY, Params};

/// How a chain grows, which also decides how it shares its error rate among its layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Growth {
    Scaling,
    /// NONSCALING. It still grows when replaying a write: a RedisBloom primary has different false
    /// positives, so it may accept a few more items than fit here.
    Fixed,
    /// The first step adds only a quarter, for a chain that seldom overflows by much.
    Gentle,
}

#[derive(Clone, Copy, Debug)]
pub struct Native {
    pub seed: u64,
    error: f64,
    expansion: u16,
    growth: Growth,
}

impl Native {
    pub fn new(seed: u64, error: f64, expansion: u16, growth: Growth) -> Self {
        Self { seed, error, expansion, growth }
    }

    /// The scheme of a filter that is one chain.
    pub fn plain(params: &Params) -> Self {
        let seed = params.seed.unwrap_or_default();
        match params.scaling {
            true => Self::new(seed, params.error, params.expansion, Growth::Scaling),
            false => Self::new(seed, params.error, 0, Growth::Fixed),
        }
    }

    /// A chain of one layer that has no memory yet.
    pub fn plan_chain(self, capacity: u64) -> Chain<Self> {
        Chain::new(self, self.plan_layer(capacity, 0))
    }

    pub fn plan_layer(&self, capacity: u64, depth: usize) -> BloomLayer<Blocked> {
        let (layout, lines) = model::size(capacity, self.rate(depth));
        BloomLayer::planned(layout, capacity, lines as usize * LINE_BYTES)
    }

    /// A layer's share of the error. The first has a fixed part. The others divide the rest as
    /// 1/4 : 1/9 : 1/16 and so on, which sums to it at any depth and shrinks slowly.
    fn rate(&self, depth: usize) -> f64 {
        let first = if self.growth == Growth::Fixed { 0.98 } else { 2.0 / 3.0 };
        let share = match depth {
            0 => first,
            _ => (1.0 - first) / (PI * PI / 6.0 - 1.0) / ((depth + 1) * (depth + 1)) as f64,
        };
        self.error.min(LOOSEST_ERROR) * share
    }
}

impl Hasher for Native {
    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Hash {
        Hash::xxh3(item, self.seed)
    }
}

thread_local! {
    pub static HINT: Hint<Native, Blocked> = const { Hint::new() };
}

impl Scheme for Native {
    type Layout = Blocked;

    const HINT: &'static LocalKey<Hint<Self, Blocked>> = &HINT;

    fn may_grow(&self, env: &dyn Env) -> bool {
        self.growth != Growth::Fixed || env.is_replay()
    }

    fn next_layer(&self, newest: &BloomLayer<Blocked>, depth: usize) -> Result<BloomLayer<Blocked>> {
        let last = newest.store.capacity;
        // A chain that seldom outgrows its capacity by much starts with a small step.
        let capacity = match (self.growth, depth) {
            (Growth::Fixed, 1) => last.div_ceil(32),
            (Growth::Fixed, _) => last * 2,
            (Growth::Gentle, 1) => last.div_ceil(4),
            _ => last * u64::from(self.expansion),
        };
        Ok(self.plan_layer(capacity.min(MAX_CAPACITY), depth))
    }

    fn facts(&self, layer: &BloomLayer<Blocked>, depth: usize) -> LayerFacts {
        let bytes = layer.store.bits.len() as u64;
        LayerFacts {
            bytes,
            bits: bytes * 8,
            hashes: u32::from(layer.layout.probes) * u32::from(layer.layout.words),
            hash_width: 128,
            capacity: layer.store.capacity,
            items: layer.store.items,
            rate: self.rate(depth),
            current_rate: model::rate(layer.layout, lines(layer), layer.store.items),
        }
    }

    fn params(chain: &Chain<Self>) -> Params {
        let Self { seed, error, expansion, growth } = chain.scheme;
        Params {
            format: Format::Native,
            error,
            capacity: chain.layers[0].store.capacity,
            expansion,
            scaling: growth != Growth::Fixed,
            seed: Some(seed),
            window: None,
        }
    }

    fn header(chain: &Chain<Self>, dump_epoch: u32) -> Vec<u8> {
        encode(LAYERS_VERSION, &Self::params(chain), dump_epoch, |out| header::put_chain(out, chain))
    }
}

pub fn lines(layer: &BloomLayer<Blocked>) -> u64 {
    (layer.store.bits.len() / LINE_BYTES) as u64
}
