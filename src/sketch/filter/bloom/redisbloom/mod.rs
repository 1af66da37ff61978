//! RedisBloom's format: classic layers with double hashing, grown exactly as RedisBloom 8.8 does.

pub mod encoding;

use std::f64::consts::LN_2;
use std::thread::LocalKey;

use bitvec::prelude::*;

use super::chain::{Chain, Scheme};
use super::layer::{BloomLayer, Layout};
use crate::base::cpu::Kernel;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::hash::{Hash, scale};
use crate::base::memory::cost::MAX_BYTES;
use crate::sketch::filter::facts::LayerFacts;
use crate::sketch::filter::hint::{Hasher, Hint, Probes};
use crate::sketch::filter::params::{Format, LOOSEST_ERROR, MAX_EXPANSION, Params};

/// Without this option, layers are rounded up to a power of two.
const EXACT_SIZES: u32 = 1;
const HASH_64: u32 = 4;
const NON_SCALING: u32 = 8;

const HASH_SEED: u64 = 0xc6a4_a793_5bd1_e995;
/// The square of ln 2, to the digits that the format's sizes depend on.
const LN_2_SQUARED: f64 = 0.480_453_013_918_201;

#[derive(Clone, Copy, Debug)]
pub struct RedisBloom {
    options: u32,
    expansion: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Classic {
    bits: u64,
    /// `(2^64 - 1) / bits`, which turns each probe's division into a multiplication.
    reciprocal: u64,
    hashes: u32,
    /// The logarithm of `bits` in a power-of-two layer, else 0.
    log_bits: u8,
    error: f64,
    bits_per_item: f64,
}

impl Classic {
    fn new(bits: u64, log_bits: u8, hashes: u32, error: f64, bits_per_item: f64) -> Self {
        Self { bits, reciprocal: u64::MAX / bits, hashes, log_bits, error, bits_per_item }
    }

    /// `(a + probe * b) mod 2^64 mod bits`. The estimated quotient is at most one too small.
    #[inline(always)]
    fn bit(self, hash: Hash, probe: u32) -> usize {
        let value = hash.0.wrapping_add(hash.1.wrapping_mul(probe.into()));
        let rest = value - scale(value, self.reciprocal) * self.bits;
        rest.min(rest.wrapping_sub(self.bits)) as usize
    }
}

impl Probes for Classic {
    const EAGER_PROBES: u32 = 3;

    #[inline(always)]
    fn probes(self) -> u32 {
        self.hashes
    }

    #[inline(always)]
    fn locate(self, _: usize, hash: Hash, probe: u32) -> usize {
        self.bit(hash, probe) / 8
    }
}

impl Layout for Classic {
    const PAIRED: bool = false;

    #[inline(always)]
    fn test(self, _: Kernel, bytes: &[u8], hash: Hash, probe: u32) -> bool {
        let bit = self.bit(hash, probe);
        bytes[bit / 8].view_bits::<Lsb0>()[bit % 8]
    }

    #[inline(always)]
    fn set(self, _: Kernel, bytes: &mut [u8], hash: Hash, probe: u32) {
        let bit = self.bit(hash, probe);
        bytes[bit / 8].view_bits_mut::<Lsb0>().set(bit % 8, true);
    }
}

impl RedisBloom {
    /// A chain of one layer that has no memory yet.
    pub fn plan_chain(params: &Params) -> Result<Chain<Self>> {
        let options = EXACT_SIZES | HASH_64 | if params.scaling { 0 } else { NON_SCALING };
        let scheme = Self { options, expansion: params.expansion.into() };
        let first =
            scheme.plan_layer(params.capacity, params.error.min(LOOSEST_ERROR) * scheme.first_share())?;
        Ok(Chain::new(scheme, first))
    }

    /// Corrects the newest layer's item count from its bits, if the count is far too low. That happens
    /// in a dump that was taken under writes, and the layer would then be filled past its rate.
    pub fn recount(chain: &mut Chain<Self>) {
        let Some(BloomLayer { store, layout }) = chain.layers.last_mut() else { return };
        let words = store.bits.bytes().as_chunks().0.iter();
        let ones = Kernel::best().run(
            #[inline(always)]
            |_| words.map(|word| u64::from(u64::from_le_bytes(*word).count_ones())).sum::<u64>(),
        );
        let bits = layout.bits as f64;
        let estimate = -libm::log1p(-(ones as f64 / bits).min(0.999)) * bits / f64::from(layout.hashes);
        if estimate * (1.0 - layout.error) > store.items as f64 + 8.0 * (store.capacity as f64).sqrt() {
            store.items = (estimate as u64).min(store.capacity);
        }
    }

    /// Refuses a chain from a client if it is over the limits. Files and primaries are exempt, because
    /// early releases of RedisBloom accepted any expansion.
    pub fn check_limits(chain: &Chain<Self>, env: &dyn Env) -> Result<()> {
        if chain.scheme.expansion > MAX_EXPANSION.into() && !env.is_replay() {
            return Err(Error::Damaged("the expansion is out of range"));
        }
        chain.layers.iter().try_for_each(|layer| chain.scheme.check_storable(layer, env))
    }

    fn scales(&self) -> bool {
        self.options & NON_SCALING == 0
    }

    fn first_share(&self) -> f64 {
        if self.scales() && self.options & EXACT_SIZES != 0 { 0.5 } else { 1.0 }
    }

    fn plan_layer(&self, mut capacity: u64, error: f64) -> Result<BloomLayer<Classic>> {
        let bits_per_item = bits_per_item(error);
        let wanted = capacity as f64 * bits_per_item;
        if wanted / 8.0 > MAX_BYTES as f64 {
            return Err(Error::TooLarge { most: MAX_BYTES });
        }
        let (mut bits, mut log_bits) = ((wanted as u64).max(1), 0);
        if self.options & EXACT_SIZES == 0 {
            log_bits = bits.ilog2() as u8 + 1;
            bits = 1 << log_bits;
            capacity += (((bits as f64 - wanted) as u64) as f64 / bits_per_item) as u64;
        }
        let bytes = bits.next_multiple_of(64) / 8;
        let bits = if log_bits > 0 { bits } else { bytes * 8 };
        let layout = Classic::new(bits, log_bits, hashes(bits_per_item), error, bits_per_item);
        Ok(BloomLayer::planned(layout, capacity, bytes as usize))
    }
}

/// The C library's logarithm, not `libm`'s: the result is stored, and must match RedisBloom's.
fn bits_per_item(error: f64) -> f64 {
    -error.ln() / LN_2_SQUARED
}

fn hashes(bits_per_item: f64) -> u32 {
    const LN_2_AS_STORED: f64 = 693_147_180_559_945.0 / 1e15;
    const _: () = assert!((LN_2_AS_STORED - LN_2).abs() < 1e-15);
    (LN_2_AS_STORED * bits_per_item).ceil() as u32
}

impl Hasher for RedisBloom {
    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Hash {
        let first = murmur2::murmur64a(item, HASH_SEED);
        Hash(first, murmur2::murmur64a(item, first))
    }
}

thread_local! {
    pub static HINT: Hint<RedisBloom, Classic> = const { Hint::new() };
}

impl Scheme for RedisBloom {
    type Layout = Classic;

    const HINT: &'static LocalKey<Hint<Self, Classic>> = &HINT;

    fn may_grow(&self, _: &dyn Env) -> bool {
        self.scales()
    }

    fn next_layer(&self, newest: &BloomLayer<Classic>, depth: usize) -> Result<BloomLayer<Classic>> {
        let error = newest.layout.error * 0.5;
        if error == 0.0 {
            return Err(Error::TooManyLayers(depth));
        }
        self.plan_layer(newest.store.capacity.saturating_mul(self.expansion.into()), error)
    }

    /// RedisBloom's encoding has each layer as one string.
    fn check_storable(&self, layer: &BloomLayer<Classic>, env: &dyn Env) -> Result<()> {
        env.check_string(layer.store.bits.len() as u64)
    }

    fn facts(&self, layer: &BloomLayer<Classic>, _: usize) -> LayerFacts {
        let Classic { bits, hashes, error, .. } = layer.layout;
        let fill = -(-f64::from(hashes) * layer.store.items as f64 / bits as f64).exp_m1();
        // Double hashing has only bits^2 probe sequences. An absent item with the same sequence as a
        // stored one is always a false positive.
        let same_pattern = layer.store.items as f64 / (bits as f64).powi(2);
        LayerFacts {
            bytes: layer.store.bits.len() as u64,
            bits: layer.store.bits.len() as u64 * 8,
            hashes,
            hash_width: 64,
            capacity: layer.store.capacity,
            items: layer.store.items,
            rate: error,
            current_rate: (fill.powf(hashes.into()) + same_pattern).min(1.0),
        }
    }

    fn params(chain: &Chain<Self>) -> Params {
        let first = &chain.layers[0];
        Params {
            format: Format::RedisBloom,
            error: first.layout.error / chain.scheme.first_share(),
            capacity: first.store.capacity,
            expansion: chain.scheme.expansion.try_into().unwrap_or(u16::MAX),
            scaling: chain.scheme.scales(),
            seed: None,
            window: None,
        }
    }

    fn header(chain: &Chain<Self>, _: u32) -> Vec<u8> {
        encoding::encode_header(chain)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reciprocal_gives_the_true_remainder() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200_000 {
            let power = 1 << random.u32(..48);
            let bits = if random.bool() { power } else { random.u64(1..=power) };
            let value = if random.bool() { random.u64(..) } else { u64::MAX - random.u64(..power) };
            assert_eq!(Classic::new(bits, 0, 1, 0.5, 1.0).bit(Hash(value, 0), 0) as u64, value % bits);
        }
    }
}
