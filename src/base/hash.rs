//! Hashes of items, and turning them into indexes.

/// An item's 128 bits of hash. It is computed once and serves every layer.
#[derive(Clone, Copy, Debug)]
pub struct Hash(pub u64, pub u64);

impl Hash {
    /// Takes the hash as a fraction of 1, and multiplies it exactly. Returns the whole part of the
    /// product, and the fraction that is left.
    #[inline(always)]
    pub fn times(self, factor: u64) -> (u64, Self) {
        let low = u128::from(self.0) * u128::from(factor);
        let high = u128::from(self.1) * u128::from(factor) + (low >> 64);
        ((high >> 64) as u64, Self(low as u64, high as u64))
    }

    /// The hash of native filters.
    #[inline(always)]
    pub fn xxh3(item: &[u8], seed: u64) -> Self {
        let hash = xxhash_rust::xxh3::xxh3_128_with_seed(item, seed);
        Self(hash as u64, (hash >> 64) as u64)
    }
}

/// `value * range / 2^64`: a uniform index below `range`, from the high bits of `value`.
#[inline(always)]
pub fn scale(value: u64, range: u64) -> u64 {
    ((u128::from(value) * u128::from(range)) >> 64) as u64
}
