//! Prefetching for a single command, before the server has found its key.
//!
//! Calls tend to come in runs on one filter, so the guess is the table that the last calls used.
//! That table may have been freed since, so nothing of it is read. Instead, each call leaves a note
//! of where its shard's lines were. A wrong guess fetches for nothing, and never affects an answer.

use std::cell::Cell as Slot;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Table;
use super::layer::Extra;
use crate::base::hash::{Hash, scale};
use crate::base::memory::cache::{self, LINE_BYTES};

/// A layer with fewer shards is likely to be in the cache.
const FEWEST_SHARDS: usize = 32;
const MOST_LAYERS: usize = 2;
const ADDRESS_BITS: u32 = 48;

/// For each shard, its lines and its overflow, as an address with a count of cache lines above it.
static NOTES: [[AtomicU64; 2]; 1 << 16] = [const { [const { AtomicU64::new(0) }; 2] }; _];

#[derive(Clone, Copy)]
struct Guess {
    seed: u64,
    /// The address of the cells and their number, for the newest large layers.
    layers: [(usize, usize); MOST_LAYERS],
}

thread_local! {
    /// Set by a call, and taken by the one that follows it.
    static GUESS: Slot<Option<Guess>> = const { Slot::new(None) };
}

#[inline(always)]
fn note_of(age: usize, shard: usize) -> &'static [AtomicU64; 2] {
    &NOTES[(shard + age * NOTES.len() / MOST_LAYERS) % NOTES.len()]
}

/// Notes where a single command found its item's shards.
#[inline(always)]
pub fn note<X: Extra>(table: &Table<X>, hash: Hash) {
    let mut guess = Guess { seed: table.seed, layers: [(0, 0); MOST_LAYERS] };
    let large = table.layers.iter().rev().take_while(|layer| layer.shards() >= FEWEST_SHARDS);
    for (age, (layer, place)) in large.zip(&mut guess.layers).enumerate() {
        *place = (std::ptr::from_ref(layer.cell(0)).addr(), layer.shards());
        let index = layer.locate(hash).0;
        let shard = &layer.cell(index).shard;
        for (note, bytes) in
            note_of(age, index).iter().zip([shard.lines().as_flattened(), shard.busy_overflow()])
        {
            note.store(
                bytes.as_ptr().addr() as u64 | ((bytes.len() / LINE_BYTES) as u64) << ADDRESS_BITS,
                Relaxed,
            );
        }
    }
    if guess.layers[0].1 > 0 {
        GUESS.set(Some(guess));
    }
}

/// Starts to fetch what `item` would need if its table were that of the last call.
#[inline(always)]
pub fn prefetch_for(item: &[u8]) {
    for_each_guess(item, cache::prefetch_address);
}

#[inline(always)]
fn for_each_guess(item: &[u8], mut visit: impl FnMut(usize)) {
    let Some(guess) = GUESS.take().filter(|_| item.len() <= cache::LONGEST_GUESSED_ITEM) else { return };
    let hash = Hash::xxh3(item, guess.seed);
    for (age, (cells, shards)) in guess.layers.into_iter().take_while(|layer| layer.1 > 0).enumerate() {
        let (index, rest) = hash.times(shards as u64);
        visit(cells + index as usize * LINE_BYTES);
        for note in note_of(age, index as usize) {
            let (note, address) = (note.load(Relaxed), (1 << ADDRESS_BITS) - 1);
            if note > address {
                visit((note & address) as usize + scale(rest.1, note >> ADDRESS_BITS) as usize * LINE_BYTES);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sketch::filter::table::layer::Plan;
    use crate::sketch::filter::table::repeats::Repeats;
    use crate::sketch::filter::table::shard::Shard;

    #[test]
    fn after_a_call_on_a_large_table_the_guess_is_the_cell_and_the_line_of_the_item() {
        let mut layer =
            super::super::layer::TableLayer::<Repeats>::allocate(Plan::first(400_000, 0.01, 64)).unwrap();
        let hash = Hash::xxh3(b"item", 1);
        let (index, number) = layer.locate(hash);
        (layer.cell_mut(index).shard, layer.distinct) = (Shard::of(layer.range, 100, &[number]).unwrap(), 1);
        let line = layer.cell(index).shard.lines().iter().find(|line| **line != [0; LINE_BYTES]).unwrap();
        let expected = [std::ptr::from_ref(layer.cell(index)).addr(), line.as_ptr().addr()];
        let table =
            Table { layers: Box::new([layer]), seed: 1, error: 0.01, scaling: true, bytes: 0, missing: 0 };

        note(&table, hash);
        let mut guessed = Vec::new();
        for _ in 0..2 {
            for_each_guess(b"item", |address| guessed.push(address));
        }
        assert_eq!(guessed, expected, "the second call follows none on a large table");
    }
}
