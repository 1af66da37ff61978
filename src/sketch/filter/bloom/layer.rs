//! One Bloom filter of fixed size, in any layout.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use xxhash_rust::xxh3::Xxh3Default;

use crate::base::bits::{self, Bits};
use crate::base::cache::{self, PAGE_BYTES};
use crate::base::cost::Cost;
use crate::base::cpu::Kernel;
use crate::base::hash::Hash;
use crate::base::pages;

/// Maps an item's hash to bits in a layer. A probe is the group of an item's bits that lie in one cache
/// line.
pub trait Layout: Copy + std::fmt::Debug {
    /// How many probes to prefetch at once when a single item is looked up.
    const EAGER_PROBES: u32;
    /// Whether, in a large layer, each odd probe shares a page with the one before it.
    const PAIRED: bool;

    fn probes(self) -> u32;
    /// The byte offset of a probe, in a layer of `len` bytes.
    fn locate(self, len: usize, hash: Hash, probe: u32) -> usize;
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

/// The part of a layer that is the same in every layout.
#[derive(Debug)]
pub struct Store {
    pub bits: Bits,
    pub capacity: u64,
    pub items: u64,
}

impl Store {
    /// Whether this is a large layer with so few items that many of its pages were never written.
    pub fn is_sparse(&self) -> bool {
        let pages = self.bits.len() / PAGE_BYTES;
        pages >= 64 && self.items < 4 * pages as u64
    }

    /// The parts of the bytes that may have bits set, in order. In a large layer with few items
    /// they leave out the pages that were never written, which would be slow even to read.
    pub fn written(&self) -> SmallVec<[Range<usize>; 1]> {
        let parts = self.is_sparse().then(|| pages::written(self.bits.bytes())).flatten();
        parts.map_or_else(|| smallvec![Range { start: 0, end: self.bits.len() }], SmallVec::from_vec)
    }

    /// Copies the bits into zeroed memory of their length.
    pub fn copy_into(&self, target: &mut [u8]) {
        for part in self.written() {
            bits::fill(&mut target[part.clone()], &self.bits.bytes()[part]);
        }
    }

    /// The XXH3-128 of the bytes.
    pub fn digest(&self) -> u128 {
        let (mut hasher, mut done, len) = (Xxh3Default::new(), 0, self.bits.len());
        for part in self.written().into_iter().chain([Range { start: len, end: len }]) {
            for start in (done..part.start).step_by(PAGE_BYTES) {
                hasher.update(&[0; PAGE_BYTES][..PAGE_BYTES.min(part.start - start)]);
            }
            done = part.end;
            hasher.update(&self.bits.bytes()[part]);
        }
        hasher.digest128()
    }
}

#[derive(Debug)]
pub struct Layer<S> {
    pub store: Store,
    pub layout: S,
}

/// What BF.DEBUG and BF.INFO tell of a layer's layout.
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

impl<S: Layout> Layer<S> {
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
