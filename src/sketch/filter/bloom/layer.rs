//! One Bloom filter of fixed size, in any layout.

use crate::base::cpu::Kernel;
use crate::base::hash::Hash;
use crate::base::memory::bits::Bits;
use crate::base::memory::cache;
use crate::base::memory::cost::Cost;
use crate::sketch::filter::hint::Probes;
use crate::sketch::filter::layers::Store;

/// Maps an item's hash to bits in a layer, a probe at a time.
pub trait Layout: Probes + std::fmt::Debug + 'static {
    /// Whether, in a large layer, each odd probe shares a page with the one before it.
    const PAIRED: bool;

    fn test(self, kernel: Kernel, bytes: &[u8], hash: Hash, probe: u32) -> bool;
    fn set(self, kernel: Kernel, bytes: &mut [u8], hash: Hash, probe: u32);

    /// Probe 0 is kept out of the loops here and below, so that the compiler can use its simpler arithmetic.
    #[inline(always)]
    fn set_all(self, kernel: Kernel, bytes: &mut [u8], hash: Hash) {
        self.set(kernel, bytes, hash, 0);
        for probe in 1..self.probes() {
            self.set(kernel, bytes, hash, probe);
        }
    }
}

#[derive(Debug)]
pub struct BloomLayer<S> {
    pub store: Store,
    pub layout: S,
}

impl<S: Layout> BloomLayer<S> {
    /// An empty layer that has no memory yet.
    pub fn planned(layout: S, capacity: u64, bytes: usize) -> Self {
        Self { store: Store { bits: Bits::planned(bytes), capacity, items: 0 }, layout }
    }

    pub fn cost(&self) -> Cost {
        Cost::of_block(size_of::<Self>() as u64) + Cost::of_block(self.store.bits.len() as u64)
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_, S> {
        View { layout: self.layout, bytes: self.store.bits.bytes() }
    }
}

/// A layer as the inner loops read it: small enough to stay in registers.
#[derive(Clone, Copy)]
pub struct View<'a, S> {
    pub layout: S,
    pub bytes: &'a [u8],
}

impl<S: Layout> View<'_, S> {
    #[inline(always)]
    pub fn prefetch(self, hash: Hash, probe: u32) {
        cache::prefetch(self.bytes, self.layout.locate(self.bytes.len(), hash, probe));
    }

    /// Fetches the first `probes` probes, or all if there are fewer.
    #[inline(always)]
    pub fn prefetch_first(self, hash: Hash, probes: u32) {
        self.prefetch(hash, 0);
        for probe in 1..probes.min(self.layout.probes()) {
            self.prefetch(hash, probe);
        }
    }

    #[inline(always)]
    pub fn test(self, kernel: Kernel, hash: Hash, probe: u32) -> bool {
        self.layout.test(kernel, self.bytes, hash, probe)
    }

    #[inline(always)]
    pub fn holds(self, kernel: Kernel, hash: Hash) -> bool {
        if !self.test(kernel, hash, 0) {
            return false;
        }
        for probe in 1..self.layout.probes() {
            if probe == S::EAGER_PROBES {
                (probe + 1..self.layout.probes()).for_each(|later| self.prefetch(hash, later));
            }
            if !self.test(kernel, hash, probe) {
                return false;
            }
        }
        true
    }
}
