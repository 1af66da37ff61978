//! Looks a batch of items up in a run of layers, with many cache misses in flight at once.
//!
//! The batch goes through the layers newest first, since that one is the largest. In each, the
//! first probe settles nearly every absent item, and only the rest go on to further probes.
//! Items that a layer holds leave the batch. No loop branches on what it has just loaded.

use super::kernel::Kernel;
use super::layer::{Hash, Layer, Shape, View};

/// Items hashed and probed together. One line for each fills a third of a level 1 cache.
pub const BATCH: usize = 256;

/// Cache misses worth having in flight. A batch of fewer items fetches further ahead.
const IN_FLIGHT: usize = 64;

/// Positions in a batch, in ascending order.
#[derive(Clone)]
pub struct Pending {
    positions: [u8; BATCH],
    len: usize,
}

impl Pending {
    #[inline(always)]
    pub fn all(len: usize) -> Self {
        Self { positions: const { ascending() }, len }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.positions[..self.len].iter().map(|&position| usize::from(position))
    }

    /// Drops the first `count` positions.
    pub fn skip(&mut self, count: usize) {
        self.positions.copy_within(count..self.len, 0);
        self.len -= count;
    }

    #[inline(always)]
    pub fn retain(&mut self, mut keep: impl FnMut(usize) -> bool) {
        let mut kept = 0;
        for index in 0..self.len {
            let position = self.positions[index % BATCH];
            self.positions[kept % BATCH] = position;
            kept += usize::from(keep(usize::from(position)));
        }
        self.len = kept;
    }
}

const fn ascending() -> [u8; BATCH] {
    let mut positions = [0; BATCH];
    let mut position = 0;
    while position < BATCH {
        positions[position] = position as u8;
        position += 1;
    }
    positions
}

/// How many probes of each item to fetch before the first is tested.
#[inline(always)]
pub fn opening_probes<S: Shape>(items: usize) -> u32 {
    if items * 4 <= IN_FLIGHT { S::EAGER_PROBES } else { 1 }
}

/// Marks in `found` the pending items that a layer holds, and takes them out of `pending`.
/// The caller has fetched the opening probes of the last `fetched` layers.
#[inline(always)]
pub fn sift<S: Shape>(
    kernel: Kernel,
    layers: &[Layer<S>],
    mut fetched: usize,
    hashes: &[Hash],
    pending: &mut Pending,
    found: &mut [bool],
) {
    for (tested, layer) in layers.iter().rev().enumerate() {
        if pending.len == 0 {
            return;
        }
        while fetched < layers.len() && (fetched - tested) * pending.len < IN_FLIGHT {
            fetched += 1;
            let ahead = layers[layers.len() - fetched].view();
            for item in pending.iter() {
                ahead.prefetch(hashes[item], 0);
            }
        }
        let hits = held(kernel, layer.view(), hashes, pending);
        if hits.len > 0 {
            hits.iter().for_each(|item| found[item] = true);
            pending.retain(|item| !found[item]);
        }
    }
}

/// The lookup of a lone item, which has only its own cache misses to overlap. It fetches `probes`
/// probes of the newest layer and the opening ones of the others before it tests any.
#[inline(always)]
pub fn held_by_any<S: Shape>(kernel: Kernel, layers: &[Layer<S>], hash: Hash, mut probes: u32) -> bool {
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

/// The pending items that one layer holds.
#[inline(always)]
fn held<S: Shape>(kernel: Kernel, layer: View<S>, hashes: &[Hash], pending: &Pending) -> Pending {
    let mut hits = pending.clone();
    hits.retain(
        #[inline(always)]
        |item| layer.test(kernel, hashes[item], 0),
    );
    let mut fetched = 1;
    for probe in 1..layer.shape.probes() {
        if hits.len == 0 {
            break;
        }
        while fetched < layer.shape.probes() && (fetched - probe) as usize * hits.len < IN_FLIGHT {
            for item in hits.iter() {
                layer.prefetch(hashes[item], fetched);
            }
            fetched += 1;
        }
        hits.retain(
            #[inline(always)]
            |item| layer.test(kernel, hashes[item], probe),
        );
    }
    hits
}
