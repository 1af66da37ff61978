//! Hashing items and looking them up, one at a time and in batches.

use arrayvec::ArrayVec;

use super::layer::Entry;
use super::{Cuckoo, scan};
use crate::base::hash::Hash;
use crate::sketch::filter::hint::{Hasher, Hint, Probes};
use crate::sketch::filter::pending::{BATCH, Pending};

/// How many of the newest layers are fetched for a batch of writes. Most adds end in the newest, and the
/// lines of a long chain would push each other out of the cache.
const PREFETCHED_LAYERS: usize = 4;

#[inline(always)]
pub fn hash(item: &[u8]) -> u64 {
    murmur2::murmur64a(item, 0)
}

/// The layout of a layer, for the hint: its number of buckets minus 1, and their size.
#[derive(Clone, Copy)]
pub struct Buckets {
    mask: usize,
    size: usize,
}

thread_local! {
    pub static HINT: Hint<Buckets, Buckets> = const { Hint::new() };
}

impl Hasher for Buckets {
    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Hash {
        Hash(hash(item), 0)
    }
}

impl Probes for Buckets {
    const EAGER_PROBES: u32 = 2;

    fn probes(self) -> u32 {
        2
    }

    #[inline(always)]
    fn locate(self, _: usize, hash: Hash, probe: u32) -> usize {
        Entry::of(hash.0).buckets(self.mask)[probe as usize] * self.size
    }
}

impl Cuckoo {
    /// The hash of a single command's item.
    #[inline(always)]
    pub fn hash_one(&self, item: &[u8]) -> u64 {
        let newest = &self.layers[self.layers.len() - 1];
        let buckets = Buckets { mask: newest.buckets() as usize - 1, size: self.geometry.bucket_size.into() };
        HINT.with(|hint| hint.note(buckets, [(buckets, newest.store.bits.bytes())].into_iter()));
        hash(item)
    }

    #[inline]
    pub fn contains_one(&self, item: &[u8]) -> bool {
        self.contains_hashed(self.hash_one(item))
    }

    /// Looks up the item that has this hash from [`Self::prefetch`].
    pub fn contains_hashed(&self, hash: u64) -> bool {
        let entry = Entry::of(hash);
        scan::with_size(
            self.geometry.bucket_size,
            #[inline(always)]
            |size| {
                for layer in self.layers.iter().rev() {
                    if layer.holds(size, entry) {
                        return true;
                    }
                }
                false
            },
        )
    }

    /// Looks up at most [`BATCH`] items, a layer at a time so that their cache misses overlap.
    pub fn contains_batch(&self, items: &[&[u8]], found: &mut [bool]) {
        scan::with_size(
            self.geometry.bucket_size,
            #[inline(always)]
            |size| {
                let (mut entries, newest) = (ArrayVec::<_, BATCH>::new(), self.layers.len() - 1);
                for item in items {
                    let entry = Entry::of(hash(item));
                    self.layers[newest].prefetch(size, entry);
                    entries.push(entry);
                }
                let mut absent = Pending::all(items.len());
                for (depth, layer) in self.layers.iter().enumerate().rev() {
                    let next = self.layers[..depth].last();
                    absent = absent.filter(
                        #[inline(always)]
                        |item| {
                            if let Some(next) = next {
                                next.prefetch(size, entries[item]);
                            }
                            !layer.holds(size, entries[item])
                        },
                    );
                    if absent.is_empty() {
                        break;
                    }
                }
                found[..items.len()].fill(true);
                absent.for_each(|item| found[item] = false);
            },
        );
    }

    /// The slots that hold the item's fingerprint, which is at least its adds less its deletions.
    pub fn count(&self, item: &[u8]) -> u64 {
        let entry = Entry::of(hash(item));
        scan::with_size(
            self.geometry.bucket_size,
            #[inline(always)]
            |size| {
                let mut total = 0;
                for layer in &self.layers {
                    total += layer.count(size, entry);
                }
                total
            },
        )
    }

    /// Hashes at most [`BATCH`] items, and starts to fetch their buckets. The hashes stay valid
    /// whatever happens to the filter.
    #[inline]
    pub fn prefetch(&self, items: &[&[u8]]) -> ArrayVec<u64, BATCH> {
        let newest = &self.layers[self.layers.len().saturating_sub(PREFETCHED_LAYERS)..];
        let mut hashes = ArrayVec::new();
        for item in items {
            let hash = hash(item);
            for layer in newest.iter().rev() {
                layer.prefetch(self.geometry.bucket_size.into(), Entry::of(hash));
            }
            hashes.push(hash);
        }
        hashes
    }
}
