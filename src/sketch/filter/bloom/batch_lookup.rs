//! Looks a batch of items up in a run of layers, with many cache misses in flight at once.
//!
//! Layers are searched newest first, since the newest is the largest. In each, the first probe rules out
//! nearly every absent item, and only the rest need further probes. An item that is found is dropped
//! from the batch. No loop branches on a value that it has just loaded, so that cache misses can
//! overlap.

use super::layer::{BloomLayer, Layout, View};
use crate::base::cpu::Kernel;
use crate::base::hash::Hash;
use crate::sketch::filter::pending::{BATCH, Pending};

/// How many cache misses to keep in flight. A smaller batch prefetches several layers to reach it.
const IN_FLIGHT: usize = 48;

/// A layer up to this size is in the cache after a few items, so a batch does not fetch ahead in it.
const CACHED_BYTES: usize = 32 << 10;

/// How many probes of each item to fetch before the first is tested.
#[inline(always)]
pub fn opening_probes<S: Layout>(items: usize) -> u32 {
    if items * 4 <= IN_FLIGHT { S::EAGER_PROBES } else { 1 }
}

/// Returns the pending items that are in none of the layers. The caller has already prefetched each
/// item's first probe in the newest `fetched` layers.
#[inline(always)]
pub fn absent<S: Layout>(
    kernel: Kernel,
    layers: &[BloomLayer<S>],
    mut fetched: usize,
    hashes: &[Hash],
    mut pending: Pending,
) -> Pending {
    let mut count = pending.len();
    let unfetched = |fetched: usize| layers.len().checked_sub(fetched + 1).map(|index| layers[index].view());
    for (tested, layer) in layers.iter().rev().enumerate() {
        if count == 0 {
            break;
        }
        while (fetched - tested) * count < IN_FLIGHT
            && let Some(ahead) = unfetched(fetched)
        {
            if ahead.bytes.len() > CACHED_BYTES {
                pending.for_each(
                    #[inline(always)]
                    |item| ahead.prefetch(hashes[item], 0),
                );
            }
            fetched += 1;
        }
        let layer = layer.view();
        let passed = match unfetched(fetched)
            .filter(|next| fetched == tested + 1 && next.bytes.len() > CACHED_BYTES)
        {
            // Prefetch from the next layer while testing this one.
            Some(next) => {
                fetched += 1;
                pending.filter(
                    #[inline(always)]
                    |item| {
                        next.prefetch(hashes[item], 0);
                        layer.test(kernel, hashes[item], 0)
                    },
                )
            }
            None => pending.filter(
                #[inline(always)]
                |item| layer.test(kernel, hashes[item], 0),
            ),
        };
        if !passed.is_empty() {
            pending = pending.without(held(kernel, layer, hashes, passed, count));
            count = pending.len();
        }
    }
    pending
}

/// Looks up a single item. To overlap its cache misses, it prefetches `probes` probes of the newest
/// layer and the first probes of the others before it tests any.
#[inline(always)]
pub fn held_by_any<S: Layout>(kernel: Kernel, layers: &[BloomLayer<S>], hash: Hash, mut probes: u32) -> bool {
    for group in layers.rchunks(IN_FLIGHT / 2) {
        for (age, layer) in group.iter().rev().enumerate() {
            layer.view().prefetch_first(hash, probes);
            probes = if age < 2 { S::EAGER_PROBES } else { 1 };
        }
        for layer in group.iter().rev() {
            if layer.view().holds(kernel, hash) {
                return true;
            }
        }
    }
    false
}

/// Returns the items of `passed` that are in the layer. `passed` are the items that matched the first probe, and
/// `tested` is how many were tried.
#[inline(always)]
fn held<S: Layout>(
    kernel: Kernel,
    layer: View<S>,
    hashes: &[Hash],
    mut passed: Pending,
    mut tested: usize,
) -> Pending {
    let mut fetched = 1;
    for probe in 1..layer.layout.probes() {
        let count = passed.len();
        if count == 0 {
            break;
        }
        if S::PAIRED && probe % 2 == 1 && count > IN_FLIGHT {
            passed = test_with_prefetch(kernel, layer, hashes, passed, probe);
            (fetched, tested) = (fetched.max(probe + 1), count);
            continue;
        }
        // If several items all passed they are likely members, and will need every probe.
        let lines = if count == tested && count > 3 { BATCH } else { IN_FLIGHT.min(4 * count) };
        tested = count;
        while fetched < layer.layout.probes() && (fetched - probe) as usize * count < lines {
            passed.for_each(
                #[inline(always)]
                |item| layer.prefetch(hashes[item], fetched),
            );
            fetched += 1;
        }
        passed = passed.filter(
            #[inline(always)]
            |item| layer.test(kernel, hashes[item], probe),
        );
    }
    passed
}

/// Tests one probe of many items, and prefetches a fixed number of items ahead. These probes share
/// their pages with the ones before, so prefetching all at once would overflow the CPU's queue.
#[inline(always)]
fn test_with_prefetch<S: Layout>(
    kernel: Kernel,
    layer: View<S>,
    hashes: &[Hash],
    items: Pending,
    probe: u32,
) -> Pending {
    let mut unfetched = items;
    let mut fetch_next = || {
        if let Some(item) = unfetched.pop() {
            layer.prefetch(hashes[item], probe);
        }
    };
    (0..IN_FLIGHT / 2).for_each(|_| fetch_next());
    items.filter(
        #[inline(always)]
        |item| {
            fetch_next();
            layer.test(kernel, hashes[item], probe)
        },
    )
}
