//! Prefetching for a single command, before the server has found its key.
//!
//! Such a command waits for cache misses that cannot begin until the server has found the key.
//! Calls tend to come in runs on one filter, so the fetches are started beforehand in the filter
//! that the last calls used. A wrong guess fetches lines for nothing, and never affects an answer.

use std::cell::Cell;

use super::chain::{Chain, Scheme};
use super::layer::{Layer, Layout};
use super::native::Native;
use super::redisbloom::RedisBloom;
use crate::base::cache;

/// A smaller layer is likely to be in the cache.
const SMALLEST_LAYER: usize = 256 << 10;
const MOST_LAYERS: usize = 8;

/// Memory that may have been freed since, so it is only compared and prefetched.
type Place = *const [u8];
type Guess<L> = Option<(L, Place)>;

struct Hint<S: Scheme> {
    /// The large layers of the last chain that had any, newest first.
    layers: [Cell<Guess<S::Layout>>; MOST_LAYERS],
    /// Set when two calls in a row use those layers. The next prefetch reads and clears it.
    scheme: Cell<Option<S>>,
}

/// One hint for each format.
type Hints = (Hint<Native>, Hint<RedisBloom>);

thread_local! {
    static HINTS: Hints = const { (Hint::new(), Hint::new()) };
}

/// Records the chain that a single-item command uses, so that the next command can prefetch from it.
#[inline(always)]
pub fn note_native(chain: &Chain<Native>) {
    note(chain, |hints| &hints.0);
}

#[inline(always)]
pub fn note_redisbloom(chain: &Chain<RedisBloom>) {
    note(chain, |hints| &hints.1);
}

#[inline(always)]
fn note<S: Scheme + Copy>(chain: &Chain<S>, pick: impl Fn(&Hints) -> &Hint<S>) {
    let Some((_, newest)) = large(chain.newest()) else { return };
    HINTS.with(|hints| {
        let hint = pick(hints);
        if hint.layers[0].get().is_some_and(|(_, last)| std::ptr::eq(last, newest)) {
            hint.scheme.set(Some(chain.scheme));
        } else {
            let mut layers = chain.layers.iter().rev();
            hint.layers.iter().for_each(|slot| slot.set(layers.next().and_then(large)));
        }
    });
}

fn large<L: Layout>(layer: &Layer<L>) -> Guess<L> {
    let view = layer.view();
    (view.bytes.len() >= SMALLEST_LAYER).then_some((view.layout, view.bytes))
}

/// Starts to fetch what `item` would need if its filter were that of the last calls.
#[inline(always)]
pub fn prefetch_for(item: &[u8]) {
    HINTS.with(|(native, redisbloom)| {
        native.for_each_guess(item, cache::prefetch);
        redisbloom.for_each_guess(item, cache::prefetch);
    });
}

impl<S: Scheme> Hint<S> {
    const fn new() -> Self {
        Self { layers: [const { Cell::new(None) }; MOST_LAYERS], scheme: Cell::new(None) }
    }

    #[inline(always)]
    fn for_each_guess(&self, item: &[u8], mut visit: impl FnMut(Place, usize)) {
        let Some(scheme) = self.scheme.take().filter(|_| item.len() <= cache::LONGEST_GUESSED_ITEM) else {
            return;
        };
        let (hash, mut probes) = (scheme.hash(item), S::Layout::EAGER_PROBES);
        for (layout, place) in self.layers.iter().map_while(Cell::get) {
            for probe in 0..layout.probes().min(probes) {
                visit(place, layout.locate(place.len(), hash, probe));
            }
            probes = 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::cache::LINE_BYTES;
    use crate::base::cpu::Kernel;
    use crate::sketch::filter::bloom::native::Growth;

    fn chain(seed: u64, capacity: u64) -> Chain<Native> {
        let mut chain = Native::new(seed, 0.001, 2, Growth::Scaling).plan_chain(capacity);
        chain.layers[0].store.bits.allocate().unwrap();
        chain
    }

    fn guessed_lines(item: &[u8]) -> Vec<usize> {
        let mut lines = Vec::new();
        HINTS.with(|hints| hints.0.for_each_guess(item, |_, offset| lines.push(offset / LINE_BYTES)));
        lines.sort_unstable();
        lines
    }

    #[test]
    fn after_two_calls_on_a_large_filter_the_guess_is_the_lines_of_the_item() {
        let (mut ours, other, small) = (chain(1, 1_000_000), chain(2, 1_000_000), chain(3, 100));
        ours.try_add_one(Kernel::best(), b"item");
        let lines = ours.newest().view().bytes.chunks(LINE_BYTES).enumerate();
        let written: Vec<_> = lines.filter(|(_, line)| *line != [0; LINE_BYTES]).map(|(at, _)| at).collect();
        assert_eq!(written.len(), 2);

        for chain in [&ours, &other, &small, &small, &ours] {
            note_native(chain);
            assert_eq!(guessed_lines(b"item"), []);
        }
        note_native(&ours);
        assert_eq!(guessed_lines(b"item"), written);
        assert_eq!(guessed_lines(b"item"), [], "the call between used no large native filter");
    }
}
