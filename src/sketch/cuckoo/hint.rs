//! Prefetching for a single command, before the server has found its key.
//!
//! The guess is the newest layer of the filter that the last call used. It may have been freed since,
//! so nothing of it is read. A wrong guess fetches for nothing, and never affects an answer.

use std::cell::Cell;

use super::layer::{Entry, Layer};
use super::lookup::hash;
use crate::base::cache;

/// A smaller layer is likely to be in the cache.
const SMALLEST_LAYER: u64 = 256 << 10;

thread_local! {
    /// The layer's address, its buckets less one, and their size.
    static GUESS: Cell<Option<(usize, usize, usize)>> = const { Cell::new(None) };
}

#[inline(always)]
pub(super) fn note(newest: &Layer, bucket_size: u8) {
    if newest.store.capacity >= SMALLEST_LAYER {
        GUESS.set(Some((
            newest.store.bits.bytes().as_ptr().addr(),
            newest.buckets() as usize - 1,
            bucket_size.into(),
        )));
    }
}

#[inline(always)]
pub fn prefetch_for(item: &[u8]) {
    let Some((address, mask, size)) = GUESS.take().filter(|_| item.len() <= cache::LONGEST_GUESSED_ITEM)
    else {
        return;
    };
    for bucket in Entry::of(hash(item)).buckets(mask) {
        cache::prefetch_address(address + bucket * size);
    }
}
