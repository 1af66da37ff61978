//! A scalable filter: layers of one layout, where only the newest takes items.

use super::batch_lookup;
use super::layer::{Layer, LayerFacts, Layout, View};
use crate::base::block::Mover;
use crate::base::cache::{self, LINE_BYTES, PAGE_BYTES};
use crate::base::cost::Cost;
use crate::base::cpu::Kernel;
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::hash::Hash;
use crate::base::{boxed, faults};
use crate::sketch::filter::batch::{Added, Hashes};
use crate::sketch::filter::params::{MAX_LAYERS, Params};
use crate::sketch::filter::pending::Pending;

/// How a chain hashes its items and sizes its layers.
pub trait Scheme: std::fmt::Debug + Sized {
    type Layout: Layout;

    fn hash(&self, item: &[u8]) -> Hash;
    /// Whether a full newest layer may be followed by another.
    fn may_grow(&self, env: &dyn Env) -> bool;
    /// Plans the layer after `newest`, which will have the index `depth`.
    fn next_layer(&self, newest: &Layer<Self::Layout>, depth: usize) -> Result<Layer<Self::Layout>>;
    /// Refuses a layer that the server could not save and load again.
    fn check_storable(&self, _: &Layer<Self::Layout>, _: &dyn Env) -> Result<()> {
        Ok(())
    }
    fn facts(&self, layer: &Layer<Self::Layout>, depth: usize) -> LayerFacts;
    /// The parameters and the header of a filter that is just this chain.
    fn params(chain: &Chain<Self>) -> Params;
    fn header(chain: &Chain<Self>, dump_epoch: u32) -> Vec<u8>;
}

#[derive(Debug)]
pub struct Chain<S: Scheme> {
    pub scheme: S,
    /// Oldest first, and never empty.
    pub layers: Box<[Layer<S::Layout>]>,
}

impl<S: Scheme> Chain<S> {
    pub fn new(scheme: S, first: Layer<S::Layout>) -> Self {
        Self { scheme, layers: Box::new([first]) }
    }

    #[inline(always)]
    pub fn newest(&self) -> &Layer<S::Layout> {
        &self.layers[self.layers.len() - 1]
    }

    pub fn cost(&self) -> Cost {
        self.layers.iter().map(Layer::cost).sum()
    }

    pub fn items(&self) -> u64 {
        self.layers.iter().map(|layer| layer.store.items).sum()
    }

    pub fn capacity(&self) -> u64 {
        self.layers.iter().map(|layer| layer.store.capacity).sum()
    }

    pub fn facts(&self) -> impl Iterator<Item = LayerFacts> {
        self.layers.iter().enumerate().map(|(depth, layer)| self.scheme.facts(layer, depth))
    }

    /// Hashes a batch, and meanwhile fetches each item's first `probes` probes of the newest layer.
    #[inline(always)]
    pub fn hash_into(&self, hashes: &mut Hashes, items: &[&[u8]], probes: u32) {
        let newest = self.newest().view();
        for (index, item) in items.iter().enumerate() {
            // Prefetch the next item: long ones have been evicted from the CPU cache since the server
            // parsed them.
            if item.len() > 4 * LINE_BYTES
                && let Some(next) = items.get(index + 1)
            {
                (0..next.len().min(PAGE_BYTES)).step_by(LINE_BYTES).for_each(|at| cache::prefetch(*next, at));
            }
            let hash = self.scheme.hash(item);
            newest.prefetch_first(hash, probes);
            hashes.push(hash);
        }
    }

    pub fn contains_batch(&self, kernel: Kernel, items: &[&[u8]], found: &mut [bool]) {
        kernel.run(
            #[inline(always)]
            |kernel| {
                let mut hashes = Hashes::new();
                self.hash_into(&mut hashes, items, batch_lookup::opening_probes::<S::Layout>(items.len()));
                let all = Pending::all(items.len());
                all.without(batch_lookup::absent(kernel, &self.layers, 1, &hashes, all))
                    .for_each(|item| found[item] = true);
            },
        );
    }

    pub fn add_batch(&mut self, kernel: Kernel, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Added {
        kernel.run(
            #[inline(always)]
            |kernel| {
                let mut hashes = Hashes::new();
                self.hash_into(&mut hashes, items, probes_to_add(items.len()));
                self.insert(kernel, &hashes, new, env)
            },
        )
    }

    pub fn contains_one(&self, kernel: Kernel, item: &[u8]) -> bool {
        kernel.run(
            #[inline(always)]
            |kernel| {
                batch_lookup::held_by_any(
                    kernel,
                    &self.layers,
                    self.scheme.hash(item),
                    S::Layout::EAGER_PROBES,
                )
            },
        )
    }

    /// Adds an item and says whether it was new, unless the chain would have to grow for it.
    pub fn try_add_one(&mut self, kernel: Kernel, item: &[u8]) -> Option<bool> {
        kernel.run(
            #[inline(always)]
            |kernel| {
                let hash = self.scheme.hash(item);
                if batch_lookup::held_by_any(kernel, &self.layers, hash, u32::MAX) {
                    return Some(false);
                }
                let Layer { store, layout } =
                    self.layers.last_mut().filter(|layer| layer.store.items < layer.store.capacity)?;
                layout.set_all(kernel, store.bits.bytes_mut(), hash);
                store.items += 1;
                Some(true)
            },
        )
    }

    /// Adds a batch with the same results as one item at a time would have.
    #[inline(always)]
    pub fn insert(&mut self, kernel: Kernel, hashes: &[Hash], new: &mut [bool], env: &dyn Env) -> Added {
        let mut added = Added { done: hashes.len(), ..Added::default() };
        let mut pending = Pending::all(hashes.len());
        let mut checked = 0;
        loop {
            // Older layers never change, so the whole batch can be checked against them at once.
            let newest = self.layers.len() - 1;
            if checked < newest {
                pending = batch_lookup::absent(kernel, &self.layers[checked..newest], 0, hashes, pending);
                checked = newest;
            }
            let layer = &mut self.layers[newest];
            let before = layer.store.items;
            let unplaced = fill(kernel, layer, hashes, pending, new);
            added.changed |= layer.store.items > before;
            let Some(next) = unplaced else { return added };
            if let Err(error) = self.grow(env) {
                return Added { done: next, error: Some(error), ..added };
            }
            added.resized = true;
            added.growths += 1;
            pending = pending.without(Pending::all(next));
        }
    }

    /// The layer that the next growth step would add.
    pub fn plan_growth(&self) -> Result<Layer<S::Layout>> {
        if self.layers.len() >= MAX_LAYERS {
            return Err(Error::TooManyLayers(MAX_LAYERS));
        }
        self.scheme.next_layer(self.newest(), self.layers.len())
    }

    /// The cache lines that an item touches once `items` more have been added: one for each older
    /// layer, and all the probes of the newest.
    pub fn probes_after(&self, items: u64) -> usize {
        let mut room = self.newest().store.capacity - self.newest().store.items;
        let (mut depth, mut planned) = (self.layers.len(), None);
        while room < items && depth < MAX_LAYERS {
            let Ok(next) = self.scheme.next_layer(planned.as_ref().unwrap_or(self.newest()), depth) else {
                break;
            };
            room += next.store.capacity;
            (depth, planned) = (depth + 1, Some(next));
        }
        depth - 1 + planned.as_ref().unwrap_or(self.newest()).layout.probes() as usize
    }

    #[cold]
    fn grow(&mut self, env: &dyn Env) -> Result<()> {
        if !self.scheme.may_grow(env) {
            return Err(Error::Full);
        }
        let mut layer = self.plan_growth()?;
        match faults::take_spare(self.place(self.layers.len()), layer.store.bits.len()) {
            Some(bits) => layer.store.bits = bits,
            None => self.admit(&layer, env).and_then(|()| layer.store.bits.allocate())?,
        }
        boxed::extend(&mut self.layers, [layer]);
        Ok(())
    }

    /// Checks that there is room for a planned layer.
    pub(super) fn admit(&self, layer: &Layer<S::Layout>, env: &dyn Env) -> Result<()> {
        self.scheme.check_storable(layer, env)?;
        env::admit(env, layer.cost(), self.cost().bytes)
    }

    /// The chain is known by the address of its first layer. A layer of up to a page may move, so then
    /// its seed stands in.
    pub(super) fn place(&self, depth: usize) -> faults::Place {
        let first = self.layers[0].store.bits.bytes();
        let filter =
            if first.len() > PAGE_BYTES { first.as_ptr().addr() as u64 } else { self.scheme.hash(b"").0 };
        faults::Place { filter, depth }
    }

    /// Goes back to an empty first layer.
    pub fn clear(&mut self) {
        boxed::edit(&mut self.layers, |layers| layers.truncate(1));
        let first = &mut self.layers[0].store;
        first.items = 0;
        first.bits.clear();
    }

    pub fn defragment(&mut self, mover: &mut impl Mover) {
        self.layers = mover.shift(std::mem::take(&mut self.layers));
        self.layers.iter_mut().for_each(|layer| layer.store.bits.defragment(mover));
    }
}

/// How many probes of each item to prefetch before a batch is added. In a large batch, more would
/// evict the first ones from the cache, so `fill` prefetches the rest a few items ahead.
#[inline(always)]
pub fn probes_to_add(items: usize) -> u32 {
    if items <= 32 { u32::MAX } else { 4 }
}

/// Adds pending items to a layer in order. Stops at the first new item that does not fit, and returns
/// its index.
#[inline(always)]
fn fill<S: Layout>(
    kernel: Kernel,
    layer: &mut Layer<S>,
    hashes: &[Hash],
    pending: Pending,
    new: &mut [bool],
) -> Option<usize> {
    let (layout, store) = (layer.layout, &mut layer.store);
    let (bytes, mut room) = (store.bits.bytes_mut(), store.capacity - store.items);
    let unplaced = pending.find(
        #[inline(always)]
        |item| {
            let (hash, view) = (hashes[item], View { layout, bytes });
            if layout.probes() > probes_to_add(hashes.len())
                && let Some(&ahead) = hashes.get(item + 8)
            {
                view.prefetch_first(ahead, u32::MAX);
            }
            if view.holds(kernel, hash) {
                return false;
            }
            if room == 0 {
                return true;
            }
            layout.set_all(kernel, bytes, hash);
            (room, new[item]) = (room - 1, true);
            false
        },
    );
    store.items = store.capacity - room;
    unplaced
}
