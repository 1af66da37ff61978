//! Prefetching for a single command on a Bloom or cuckoo filter, before the server has found its key.
//!
//! Such a command waits for cache misses that cannot begin until the server has found the key.
//! Calls tend to come in runs on one filter, so the fetches are started beforehand in the filter
//! that the last calls used. A wrong guess fetches lines for nothing, and never affects an answer.

use std::cell::Cell;

use crate::base::hash::Hash;
use crate::base::memory::cache;

/// A smaller layer is likely to be in the cache.
const SMALLEST_LAYER: usize = 256 << 10;
const MOST_LAYERS: usize = 8;

/// How a filter hashes its items.
pub trait Hasher: Copy {
    fn hash(&self, item: &[u8]) -> Hash;
}

/// Where an item is in a layer. A probe is a part of it that lies in one cache line.
pub trait Probes: Copy {
    /// How many probes to prefetch at once when a single item is looked up.
    const EAGER_PROBES: u32;

    fn probes(self) -> u32;
    /// The byte offset of a probe, in a layer of `len` bytes.
    fn locate(self, len: usize, hash: Hash, probe: u32) -> usize;
}

/// A layer's layout and bytes. The bytes may have been freed since, so they are only compared and prefetched.
type Guess<P> = Option<(P, *const [u8])>;

pub struct Hint<H, P> {
    /// The large layers of the last filter that had any, newest first.
    layers: [Cell<Guess<P>>; MOST_LAYERS],
    /// Set when two calls in a row use those layers. The next prefetch reads and clears it.
    hasher: Cell<Option<H>>,
}

impl<H: Hasher, P: Probes> Hint<H, P> {
    pub const fn new() -> Self {
        Self { layers: [const { Cell::new(None) }; MOST_LAYERS], hasher: Cell::new(None) }
    }

    /// Records the filter that a single command uses, from its layers, newest first.
    #[inline(always)]
    pub fn note<'a>(&self, hasher: H, layers: impl Iterator<Item = (P, &'a [u8])>) {
        let mut large = layers.take_while(|layer| layer.1.len() >= SMALLEST_LAYER).peekable();
        let Some(&(_, newest)) = large.peek() else { return };
        if self.layers[0].get().is_some_and(|(_, last)| std::ptr::eq(last, newest)) {
            self.hasher.set(Some(hasher));
        } else {
            self.layers
                .iter()
                .for_each(|slot| slot.set(large.next().map(|(layout, bytes)| (layout, bytes as _))));
        }
    }

    /// Starts to fetch what `item` would need if its filter were that of the last calls.
    #[inline(always)]
    pub fn prefetch_for(&self, item: &[u8]) {
        self.for_each_guess(item, cache::prefetch);
    }

    #[inline(always)]
    fn for_each_guess(&self, item: &[u8], mut visit: impl FnMut(*const [u8], usize)) {
        let Some(hasher) = self.hasher.take().filter(|_| item.len() <= cache::LONGEST_GUESSED_ITEM) else {
            return;
        };
        let (hash, mut probes) = (hasher.hash(item), P::EAGER_PROBES);
        for (layout, bytes) in self.layers.iter().map_while(Cell::get) {
            for probe in 0..layout.probes().min(probes) {
                visit(bytes, layout.locate(bytes.len(), hash, probe));
            }
            probes = 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An item's hash is its length, and its probes are at that offset and the next.
    #[derive(Clone, Copy)]
    struct ByLength;

    impl Hasher for ByLength {
        fn hash(&self, item: &[u8]) -> Hash {
            Hash(item.len() as u64, 0)
        }
    }

    impl Probes for ByLength {
        const EAGER_PROBES: u32 = 2;

        fn probes(self) -> u32 {
            3
        }

        fn locate(self, _: usize, hash: Hash, probe: u32) -> usize {
            hash.0 as usize + probe as usize
        }
    }

    #[test]
    fn after_two_calls_on_a_large_filter_the_guess_is_the_first_probes_of_the_item() {
        let (hint, [ours, other], small) =
            (Hint::new(), [(); 2].map(|()| vec![0; SMALLEST_LAYER]), vec![0; 9]);
        let call_on = |bytes: &[u8]| {
            let mut offsets = Vec::new();
            hint.for_each_guess(b"item", |_, offset| offsets.push(offset));
            hint.note(ByLength, [(ByLength, bytes)].into_iter());
            offsets
        };
        for bytes in [&ours, &other, &small, &small, &ours, &ours] {
            assert_eq!(call_on(bytes), []);
        }
        assert_eq!(call_on(&small), [4, 5]);
        assert_eq!(call_on(&ours), [], "the call between used no large filter");
    }
}
