//! One cuckoo table of fixed size. Its methods are given the bucket size, so that it can be a constant.

use super::scan;
use crate::base::memory::bits::Bits;
use crate::base::memory::cache;
use crate::base::memory::cost::Cost;
use crate::sketch::filter::layers::Store;

const EMPTY: u8 = 0;

/// A fingerprint, and a number whose low bits are its first bucket in any layer.
#[derive(Clone, Copy)]
pub struct Entry {
    index: usize,
    fingerprint: u8,
}

impl Entry {
    #[inline(always)]
    pub fn of(hash: u64) -> Self {
        Self { index: hash as usize, fingerprint: (hash % 255) as u8 + 1 }
    }

    /// Its two buckets, in a layer of `mask + 1`.
    #[inline(always)]
    pub fn buckets(self, mask: usize) -> [usize; 2] {
        [self.index & mask, self.flipped().index & mask]
    }

    /// The same fingerprint in its other bucket.
    #[inline(always)]
    fn flipped(self) -> Self {
        Self { index: self.index ^ usize::from(self.fingerprint).wrapping_mul(0x5bd1_e995), ..self }
    }
}

#[derive(Debug)]
pub struct CuckooLayer {
    /// Its capacity is the slots, and its items are the occupied ones.
    pub store: Store,
    /// The number of buckets minus 1, which masks a hash to a bucket's index.
    mask: usize,
}

impl CuckooLayer {
    /// An empty layer that has no memory yet.
    pub fn planned(buckets: u64, size: u8) -> Self {
        let capacity = buckets * u64::from(size);
        let store = Store { bits: Bits::planned(capacity as usize), capacity, items: 0 };
        Self { store, mask: buckets as usize - 1 }
    }

    pub fn buckets(&self) -> u64 {
        self.mask as u64 + 1
    }

    pub fn cost(&self) -> Cost {
        Cost::of_block(size_of::<Self>() as u64) + Cost::of_block(self.store.capacity)
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.store.items == self.store.capacity
    }

    /// The offsets of an entry's two buckets.
    #[inline(always)]
    pub fn starts(&self, size: usize, entry: Entry) -> [usize; 2] {
        entry.buckets(self.mask).map(|bucket| bucket * size)
    }

    #[inline(always)]
    fn find(&self, size: usize, entry: Entry, value: u8) -> Option<usize> {
        scan::find(self.store.bits.bytes(), size, self.starts(size, entry), value)
    }

    #[inline(always)]
    pub fn prefetch(&self, size: usize, entry: Entry) {
        for start in self.starts(size, entry) {
            cache::prefetch(self.store.bits.bytes(), start);
        }
    }

    #[inline(always)]
    pub fn holds(&self, size: usize, entry: Entry) -> bool {
        self.find(size, entry, entry.fingerprint).is_some()
    }

    /// The slots that hold the entry. Where its two buckets are the same one, that is counted once.
    #[inline(always)]
    pub fn count(&self, size: usize, entry: Entry) -> u64 {
        let count = |start: usize| {
            let bucket = &self.store.bits.bytes()[start..start + size];
            bucket.iter().filter(|&&slot| slot == entry.fingerprint).count() as u64
        };
        let [first, second] = self.starts(size, entry);
        count(first) + if second == first { 0 } else { count(second) }
    }

    /// Puts the entry in the first empty slot of its buckets, if they have one.
    #[inline(always)]
    pub fn place(&mut self, size: usize, entry: Entry) -> bool {
        if self.is_full() {
            return false;
        }
        let Some(at) = self.find(size, entry, EMPTY) else { return false };
        self.store.bits.bytes_mut()[at] = entry.fingerprint;
        self.store.items += 1;
        true
    }

    /// Empties the first slot that holds the entry, if there is one.
    #[inline(always)]
    pub fn remove(&mut self, size: usize, entry: Entry) -> bool {
        let Some(at) = self.find(size, entry, entry.fingerprint) else { return false };
        self.store.bits.bytes_mut()[at] = EMPTY;
        self.store.items -= 1;
        true
    }

    /// Makes room for an entry whose buckets are full, by moving up to `rounds` others to their other
    /// buckets. If that fails, it moves them all back.
    #[inline(always)]
    pub fn evict(&mut self, size: usize, mut carried: Entry, rounds: u16) -> bool {
        if self.is_full() {
            return false;
        }
        let (bytes, mask, mut slot) = (self.store.bits.bytes_mut(), self.mask, 0);
        for _ in 0..rounds {
            std::mem::swap(&mut carried.fingerprint, &mut bytes[(carried.index & mask) * size + slot]);
            carried = carried.flipped();
            if let Some(at) = scan::find(bytes, size, [(carried.index & mask) * size; 2], EMPTY) {
                bytes[at] = carried.fingerprint;
                self.store.items += 1;
                return true;
            }
            slot = if slot + 1 == size { 0 } else { slot + 1 };
        }
        for _ in 0..rounds {
            slot = if slot == 0 { size - 1 } else { slot - 1 };
            carried = carried.flipped();
            std::mem::swap(&mut carried.fingerprint, &mut bytes[(carried.index & mask) * size + slot]);
        }
        false
    }

    /// Moves each fingerprint to the oldest of `older` that has room for it. None of those has more
    /// buckets than this layer, so a bucket's number has all the bits of the hash that they need.
    ///
    /// If all layers have one size, `full_in` may count for each bucket the oldest layers in which it
    /// is known to be full. That keeps a long chain from taking quadratic time.
    #[inline(always)]
    pub fn drain_into(&mut self, size: usize, older: &mut [Self], full_in: &mut [u32]) {
        let full = older.iter().take_while(|layer| layer.is_full()).count();
        if full == older.len() || self.store.items == 0 {
            return;
        }
        for (run, start) in self.store.bits.bytes_mut().chunks_mut(64).zip((0..).step_by(64)) {
            // A bitmap of the occupied slots saves a branch on each, which could not be predicted.
            let mut occupied = run.iter().rfold(0, |map, &slot| map << 1 | u64::from(slot != EMPTY));
            while occupied != 0 {
                let at = occupied.trailing_zeros() as usize;
                let entry = Entry { index: (start + at) / size, fingerprint: run[at] };
                let buckets = entry.buckets(self.mask);
                let known = buckets.map(|bucket| full_in.get(bucket).map_or(0, |&layers| layers as usize));
                for (depth, layer) in older.iter_mut().enumerate().skip(full.max(known[0].min(known[1]))) {
                    if layer.place(size, entry) {
                        run[at] = EMPTY;
                        self.store.items -= 1;
                        break;
                    }
                    for bucket in buckets {
                        if let Some(layers) = full_in.get_mut(bucket) {
                            *layers = (*layers).max(depth as u32 + 1);
                        }
                    }
                }
                occupied &= occupied - 1;
            }
        }
    }
}
