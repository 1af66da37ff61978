//! A scalable filter: layers of one layout, where only the newest takes items.

use std::thread::LocalKey;

use super::batch_lookup;
use super::kind::BloomKind;
use super::layer::{BloomLayer, Layout, View};
use crate::base::cpu::Kernel;
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::hash::Hash;
use crate::base::memory::block::Mover;
use crate::base::memory::boxed;
use crate::base::memory::cache::{self, LINE_BYTES, PAGE_BYTES};
use crate::base::memory::cost::Cost;
use crate::sketch::filter::batch::{Hashes, Outcome};
use crate::sketch::filter::facts::{Counts, Facts, LayerFacts};
use crate::sketch::filter::hint::{Hasher, Hint, Probes};
use crate::sketch::filter::layers::{Layers, Store};
use crate::sketch::filter::params::{MAX_LAYERS, Params};
use crate::sketch::filter::pending::Pending;

/// How a chain hashes its items and sizes its layers.
pub trait Scheme: Hasher + std::fmt::Debug + 'static {
    type Layout: Layout;

    /// Remembers the chain that the last single commands used.
    const HINT: &'static LocalKey<Hint<Self, Self::Layout>>;

    /// Whether a full newest layer may be followed by another.
    fn may_grow(&self, env: &dyn Env) -> bool;
    /// Plans the layer after `newest`, which will have the index `depth`.
    fn next_layer(&self, newest: &BloomLayer<Self::Layout>, depth: usize)
    -> Result<BloomLayer<Self::Layout>>;
    /// Refuses a layer that the server could not save and load again.
    fn check_storable(&self, _: &BloomLayer<Self::Layout>, _: &dyn Env) -> Result<()> {
        Ok(())
    }
    fn facts(&self, layer: &BloomLayer<Self::Layout>, depth: usize) -> LayerFacts;
    /// The parameters and the header of a filter that is just this chain.
    fn params(chain: &Chain<Self>) -> Params;
    fn header(chain: &Chain<Self>, dump_epoch: u32) -> Vec<u8>;
}

#[derive(Debug)]
pub struct Chain<S: Scheme> {
    pub scheme: S,
    /// Oldest first, and never empty.
    pub layers: Box<[BloomLayer<S::Layout>]>,
}

impl<S: Scheme> Chain<S> {
    pub fn new(scheme: S, first: BloomLayer<S::Layout>) -> Self {
        Self { scheme, layers: Box::new([first]) }
    }

    #[inline(always)]
    pub fn newest(&self) -> &BloomLayer<S::Layout> {
        &self.layers[self.layers.len() - 1]
    }

    pub fn items(&self) -> u64 {
        self.layers.iter().map(|layer| layer.store.items).sum()
    }

    /// Hashes a batch, and meanwhile fetches each item's first `probes` probes of the newest layer.
    #[inline(always)]
    fn hash_into(&self, hashes: &mut Hashes, items: &[&[u8]], probes: u32) {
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

    #[inline(always)]
    fn leave_hint(&self) {
        let layers = self.layers.iter().rev().map(|layer| (layer.layout, layer.store.bits.bytes()));
        S::HINT.with(|hint| hint.note(self.scheme, layers));
    }

    pub fn contains_one(&self, item: &[u8]) -> bool {
        self.leave_hint();
        Kernel::best().run(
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
    pub fn try_add_one(&mut self, item: &[u8]) -> Option<bool> {
        self.leave_hint();
        Kernel::best().run(
            #[inline(always)]
            |kernel| {
                let hash = self.scheme.hash(item);
                if batch_lookup::held_by_any(kernel, &self.layers, hash, u32::MAX) {
                    return Some(false);
                }
                let BloomLayer { store, layout } =
                    self.layers.last_mut().filter(|layer| layer.store.items < layer.store.capacity)?;
                layout.set_all(kernel, store.bits.bytes_mut(), hash);
                store.items += 1;
                Some(true)
            },
        )
    }

    /// Adds a batch with the same results as one item at a time would have.
    #[inline(always)]
    fn insert(&mut self, kernel: Kernel, hashes: &[Hash], new: &mut [bool], env: &dyn Env) -> Outcome {
        let mut added = Outcome { done: hashes.len(), ..Outcome::default() };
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
                return Outcome { done: next, error: Some(error), ..added };
            }
            added.resized = true;
            added.growths += 1;
            pending = pending.without(Pending::all(next));
        }
    }

    /// The layer that the next growth step would add.
    fn plan_growth(&self) -> Result<BloomLayer<S::Layout>> {
        if self.layers.len() >= MAX_LAYERS {
            return Err(Error::TooManyLayers(MAX_LAYERS));
        }
        self.scheme.next_layer(self.newest(), self.layers.len())
    }

    #[cold]
    fn grow(&mut self, env: &dyn Env) -> Result<()> {
        if !self.scheme.may_grow(env) {
            return Err(Error::Full);
        }
        let mut layer = self.plan_growth()?;
        self.scheme.check_storable(&layer, env)?;
        env::admit(env, layer.cost(), self.cost().bytes)?;
        layer.store.bits.allocate()?;
        boxed::extend(&mut self.layers, [layer]);
        Ok(())
    }

    pub fn defragment(&mut self, mover: &mut impl Mover) {
        self.layers = mover.shift(std::mem::take(&mut self.layers));
        self.layers.iter_mut().for_each(|layer| layer.store.bits.defragment(mover));
    }
}

impl<S: Scheme> BloomKind for Chain<S> {
    fn contains(&self, items: &[&[u8]], found: &mut [bool], _: &dyn Env) {
        Kernel::best().run(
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

    fn add(&mut self, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Outcome {
        Kernel::best().run(
            #[inline(always)]
            |kernel| {
                let mut hashes = Hashes::new();
                self.hash_into(&mut hashes, items, probes_to_add(items.len()));
                self.insert(kernel, &hashes, new, env)
            },
        )
    }

    fn clear(&mut self) {
        boxed::edit(&mut self.layers, |layers| layers.truncate(1));
        let first = &mut self.layers[0].store;
        first.items = 0;
        first.bits.bytes_mut().fill(0);
    }

    fn cost(&self) -> Cost {
        self.layers.iter().map(BloomLayer::cost).sum()
    }

    fn header(&self, dump_epoch: u32) -> Vec<u8> {
        S::header(self, dump_epoch)
    }
}

impl<S: Scheme> Layers for Chain<S> {
    fn store(&self, index: usize) -> Option<&Store> {
        self.layers.get(index).map(|layer| &layer.store)
    }

    fn store_mut(&mut self, index: usize) -> Option<&mut Store> {
        self.layers.get_mut(index).map(|layer| &mut layer.store)
    }
}

impl<S: Scheme> Facts for Chain<S> {
    fn params(&self) -> Params {
        S::params(self)
    }

    fn counts(&self, _: &dyn Env) -> Counts {
        let capacity = self.layers.iter().map(|layer| layer.store.capacity).sum();
        Counts { capacity, items: self.items(), layers: self.layers.len() }
    }

    fn layer_facts(&self, _: &dyn Env) -> Vec<LayerFacts> {
        self.layers.iter().enumerate().map(|(depth, layer)| self.scheme.facts(layer, depth)).collect()
    }

    fn growths(&self) -> usize {
        self.layers.len() - 1
    }

    /// The cache lines that an item touches once `items` more have been added: one for each older
    /// layer, and all the probes of the newest.
    fn probes_after(&self, items: u64) -> usize {
        let items = if self.params().scaling { items } else { 0 };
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

    fn later_bytes(&self) -> u64 {
        0
    }

    fn next_step(&self) -> Option<u64> {
        self.plan_growth().ok().filter(|_| self.params().scaling).map(|layer| layer.cost().bytes)
    }
}

/// How many probes of each item to prefetch before a batch is added. In a large batch, more would
/// evict the first ones from the cache, so `fill` prefetches the rest a few items ahead.
#[inline(always)]
fn probes_to_add(items: usize) -> u32 {
    if items <= 32 { u32::MAX } else { 4 }
}

/// Adds pending items to a layer in order. Stops at the first new item that does not fit, and returns
/// its index.
#[inline(always)]
fn fill<S: Layout>(
    kernel: Kernel,
    layer: &mut BloomLayer<S>,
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
