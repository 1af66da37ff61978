//! The window of stored format 1: a chain of Bloom layers for each slice, of which only the current one
//! takes items.
//!
//! Its bits cannot be turned into fingerprints. An AOF of release 0.1.0 also leaves out the adds that
//! changed none of them, so it must be replayed on just these bits. A new window is of this kind only
//! if its error rate is too low for a table. It is kept simple rather than quick.

mod header;
mod union;

use std::num::NonZeroU32;

use super::batch_lookup;
use super::chain::Chain;
use super::kind::BloomKind;
use super::native::{Growth, Native};
use crate::base::cpu::Kernel;
use crate::base::env::{self, Env};
use crate::base::error::Result;
use crate::base::memory::block::Mover;
use crate::base::memory::boxed;
use crate::base::memory::cost::Cost;
use crate::sketch::filter::batch::{Hashes, Outcome};
use crate::sketch::filter::facts::{Counts, Facts, LayerFacts};
use crate::sketch::filter::hint::Hasher;
use crate::sketch::filter::layers::{Layers, Store};
use crate::sketch::filter::params::{LOOSEST_ERROR, Params};
use crate::sketch::filter::pending::Pending;
use crate::sketch::filter::slices::{self, Clock, SLICES};

const GENERATIONS: u64 = SLICES + 1;

#[derive(Debug)]
pub struct Generations {
    params: Params,
    /// The latest slice that the window was moved to. It never goes back.
    slice: u64,
    /// Oldest first. A slice in which nothing was added has none.
    generations: Box<[Generation]>,
}

#[derive(Debug)]
struct Generation {
    slice: u64,
    /// Its items that were added again later, and are counted there.
    renewed: u64,
    chain: Chain<Native>,
}

impl Generation {
    fn cost(&self) -> Cost {
        Cost::of_block(size_of::<Self>() as u64) + self.chain.cost()
    }
}

impl Generations {
    /// A window with one generation that has no memory yet.
    pub fn plan(params: Params, now: u64) -> Self {
        let mut window = Self { params, slice: 0, generations: Box::default() };
        window.slice = now / window.slice_ms();
        window.generations = Box::new([window.plan_generation(window.slice)]);
        window
    }

    fn slice_ms(&self) -> u64 {
        slices::slice_ms(self.params.window.unwrap_or(NonZeroU32::MIN))
    }

    pub fn clock(&self) -> Clock {
        Clock { slice: self.slice, slice_ms: self.slice_ms() }
    }

    fn scheme(&self) -> Native {
        let error = self.params.error.min(LOOSEST_ERROR) / GENERATIONS as f64;
        Native::new(self.params.seed.unwrap_or_default(), error, self.params.expansion, Growth::Gentle)
    }

    /// A slice's share of the capacity, with room for a flow that is steady only on average.
    fn slice_capacity(&self) -> u64 {
        let share = self.params.capacity.div_ceil(SLICES);
        share + (share / 20).max(3 * share.isqrt())
    }

    fn plan_generation(&self, slice: u64) -> Generation {
        Generation { slice, renewed: 0, chain: self.scheme().plan_chain(self.slice_capacity()) }
    }

    fn live(&self, now: u64) -> &[Generation] {
        let slice = now / self.slice_ms();
        &self.generations[self.generations.partition_point(|old| old.slice + SLICES < slice)..]
    }

    /// Opens a generation for the current slice if there is none, and says whether it did.
    fn open(&mut self, env: &dyn Env) -> Result<bool> {
        if self.generations.last().is_some_and(|newest| newest.slice == self.slice) {
            return Ok(false);
        }
        let mut generation = self.plan_generation(self.slice);
        env::admit(env, generation.cost(), self.cost().bytes)?;
        generation.chain.layers[0].store.bits.allocate()?;
        boxed::extend(&mut self.generations, [generation]);
        Ok(true)
    }

    fn generation(&self, slice: u64) -> Option<&Generation> {
        self.generations.iter().find(|generation| generation.slice == slice)
    }

    /// Moves on to the slice of `now`, and says whether any generation has expired.
    pub fn advance(&mut self, now: u64) -> bool {
        self.slice = self.slice.max(now / self.slice_ms());
        let expired = self.generations.len() - self.live(now).len();
        boxed::edit(&mut self.generations, |generations| drop(generations.drain(..expired)));
        expired > 0
    }

    /// The time at which the oldest generation expires.
    pub fn wake_time(&self) -> Option<u64> {
        self.generations.first().map(|oldest| (oldest.slice + GENERATIONS).saturating_mul(self.slice_ms()))
    }

    fn hashes(&self, items: &[&[u8]]) -> Hashes {
        items.iter().map(|item| self.scheme().hash(item)).collect()
    }

    pub fn defragment(&mut self, mover: &mut impl Mover) {
        self.generations = mover.shift(std::mem::take(&mut self.generations));
        self.generations.iter_mut().for_each(|generation| generation.chain.defragment(mover));
    }
}

/// The surroundings of one generation. It tells the memory guard of the bytes that the other generations hold.
struct Beside<'a>(&'a dyn Env, u64);

impl Env for Beside<'_> {
    fn now(&self) -> u64 {
        self.0.now()
    }

    fn admit(&self, extra: Cost, held: u64) -> Result<()> {
        env::admit(self.0, extra, held + self.1)
    }

    fn is_replay(&self) -> bool {
        self.0.is_replay()
    }
}

/// The pending items that a generation does not hold.
fn absent(generation: &Generation, hashes: &Hashes, pending: Pending) -> Pending {
    Kernel::best().run(
        #[inline(always)]
        |kernel| batch_lookup::absent(kernel, &generation.chain.layers, 0, hashes, pending),
    )
}

impl BloomKind for Generations {
    fn contains(&self, items: &[&[u8]], found: &mut [bool], env: &dyn Env) {
        let (hashes, all) = (self.hashes(items), Pending::all(items.len()));
        let absent = self.live(env.now()).iter().rfold(all, |pending, it| absent(it, &hashes, pending));
        all.without(absent).for_each(|item| found[item] = true);
    }

    fn add(&mut self, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Outcome {
        let opened = match self.open(env) {
            Ok(opened) => opened,
            Err(error) => return Outcome { error: Some(error), ..Outcome::default() },
        };
        let hashes = self.hashes(items);
        let Some((current, older)) = self.generations.split_last_mut() else { return Outcome::default() };
        let added =
            current.chain.add(items, new, &Beside(env, older.iter().map(|old| old.cost().bytes).sum()));
        // An item that is new to this generation but known to an older one is only renewed.
        let mut pending = Pending::all(added.done).filter(|item| new[item]);
        for old in older.iter_mut().rev() {
            let renewed = pending.without(absent(old, &hashes, pending));
            renewed.for_each(|item| new[item] = false);
            old.renewed = (old.renewed + renewed.len() as u64).min(old.chain.items());
            pending = pending.without(renewed);
        }
        Outcome { resized: added.resized || opened, ..added }
    }

    fn clear(&mut self) {
        boxed::edit(&mut self.generations, |generations| generations.truncate(1));
        if let Some(only) = self.generations.first_mut() {
            (only.slice, only.renewed) = (self.slice, 0);
            only.chain.clear();
        }
    }

    fn cost(&self) -> Cost {
        Cost::of_block(size_of::<Self>() as u64) + self.generations.iter().map(Generation::cost).sum()
    }

    fn header(&self, dump_epoch: u32) -> Vec<u8> {
        self.encode(dump_epoch)
    }
}

impl Facts for Generations {
    fn growths(&self) -> usize {
        self.generations.iter().map(|generation| generation.chain.layers.len() - 1).sum()
    }

    fn params(&self) -> Params {
        self.params
    }

    fn counts(&self, env: &dyn Env) -> Counts {
        let mut counts = Counts { capacity: self.params.capacity, items: 0, layers: 0 };
        for Generation { chain, renewed, .. } in self.live(env.now()) {
            counts.capacity += chain.counts(env).capacity - self.slice_capacity();
            counts.items += chain.items() - renewed;
            counts.layers += chain.layers.len();
        }
        counts
    }

    fn layer_facts(&self, env: &dyn Env) -> Vec<LayerFacts> {
        self.live(env.now()).iter().flat_map(|generation| generation.chain.layer_facts(env)).collect()
    }

    fn probes_after(&self, items: u64) -> usize {
        let fresh = self.plan_generation(self.slice);
        let older = self.generations.iter().map(|generation| generation.chain.layers.len()).sum::<usize>();
        older + fresh.chain.probes_after(items)
    }

    fn later_bytes(&self) -> u64 {
        SLICES * self.plan_generation(self.slice).cost().bytes
    }

    fn next_step(&self) -> Option<u64> {
        self.plan_generation(self.slice).chain.next_step()
    }
}

impl Layers for Generations {
    fn store(&self, index: usize) -> Option<&Store> {
        let mut layers = self.generations.iter().flat_map(|generation| &generation.chain.layers);
        layers.nth(index).map(|layer| &layer.store)
    }

    fn store_mut(&mut self, index: usize) -> Option<&mut Store> {
        let mut layers = self.generations.iter_mut().flat_map(|generation| &mut generation.chain.layers);
        layers.nth(index).map(|layer| &mut layer.store)
    }
}
