//! A filter that stores fingerprints, so that an item can be taken out again.
//!
//! ```text
//! table  ->  layers, each 16 times the last  ->  shards of a few thousand numbers  ->  64-byte lines
//! ```
//!
//! A [`layer::TableLayer`] is an exact multiset of the items' numbers. A [`shard::Shard`] grows and
//! shrinks on its own, so no step takes long or needs a large allocation. [`multiset`] has the
//! rules for adding and deleting, and [`chunks`] the dump.

pub mod batch;
pub mod chunks;
pub mod hint;
pub mod layer;
pub mod line;
pub mod multiset;
pub mod overflow;
pub mod repeats;
pub mod shard;
mod shift;

use self::layer::{Cell, Extra, Plan, TableLayer};
use super::batch::Hashes;
use super::params::{self, LOOSEST_ERROR};
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::hash::Hash;
use crate::base::memory::block::Mover;
use crate::base::memory::boxed;
use crate::base::memory::cache::LINE_BYTES;
use crate::base::memory::cost::Cost;

/// A shard's numbers must fit in 62 bits, in later layers too.
pub const MIN_TABLE_ERROR: f64 = 1e-12;

/// The memory guard is asked each time that a table's size passes a multiple of this.
const ADMIT_EVERY: u64 = 64 << 10;

/// What a table is created from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Design {
    pub seed: u64,
    pub error: f64,
    pub scaling: bool,
    pub first: Plan,
}

impl Design {
    /// `shards` is the first layer's number of shards for a stored table, or `None` for a new one.
    pub fn new(seed: u64, error: f64, scaling: bool, capacity: u64, shards: Option<u64>) -> Result<Self> {
        params::check_error(error)?;
        params::check_capacity(capacity.into())?;
        if error < MIN_TABLE_ERROR {
            return Err(Error::ErrorRateTooSmall { least: MIN_TABLE_ERROR });
        }
        let rate = error.min(LOOSEST_ERROR) * if scaling { 0.75 } else { 0.98 };
        let best = Plan::shards_for(capacity, rate);
        // A stored table keeps its own number of shards. That need only be close to ours, so that stored filters
        // still load if the sizing changes.
        if shards.is_some_and(|shards| !(best.div_ceil(2)..=best * 2).contains(&shards)) {
            return Err(Error::Damaged("the number of shards does not fit the capacity"));
        }
        Ok(Self { seed, error, scaling, first: Plan::first(capacity, rate, shards.unwrap_or(best)) })
    }
}

#[derive(Debug)]
pub struct Table<X: Extra> {
    /// Oldest first, and never empty.
    pub layers: Box<[TableLayer<X>]>,
    seed: u64,
    error: f64,
    scaling: bool,
    /// The bytes of all the table's allocations.
    bytes: u64,
    /// How many shards have yet to be loaded from chunks.
    missing: u64,
}

impl<X: Extra> Table<X> {
    /// Allocates an empty table, if there is room for it and for `later` bytes more.
    pub fn allocate(
        Design { seed, error, scaling, first }: Design,
        later: u64,
        env: &dyn Env,
    ) -> Result<Self> {
        env::admit(env, first.cost::<X>() + Cost::of_bytes(later), 0)?;
        let layers = Box::new([TableLayer::allocate(first)?]);
        Ok(Self { layers, seed, error, scaling, bytes: first.cost::<X>().bytes, missing: 0 })
    }

    pub fn design(&self) -> Design {
        Design { seed: self.seed, error: self.error, scaling: self.scaling, first: self.layers[0].plan() }
    }

    #[inline(always)]
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    #[inline(always)]
    pub fn hash(&self, item: &[u8]) -> Hash {
        Hash::xxh3(item, self.seed)
    }

    /// The hash of a single command's item, whose lines in the large layers are then being fetched.
    #[inline(always)]
    pub fn hash_one(&self, item: &[u8]) -> Hash {
        let hash = self.hash(item);
        hint::note(self, hash);
        if self.layers.len() > 1 {
            for layer in self.layers.iter().rev().take_while(|layer| !layer.is_small()) {
                let (index, spot) = layer.spot(hash);
                layer.cell(index).shard.prefetch(spot);
            }
        }
        hash
    }

    #[inline(always)]
    pub fn hashes(&self, items: &[&[u8]]) -> Hashes {
        let mut hashes = Hashes::new();
        for item in items {
            hashes.push(self.hash(item));
        }
        hashes
    }

    pub fn is_empty(&self) -> bool {
        self.layers.iter().all(|layer| layer.distinct == 0)
    }

    pub fn capacity(&self) -> u64 {
        self.layers.iter().map(|layer| layer.limit).sum()
    }

    /// Appends an empty layer.
    #[cold]
    pub fn grow(&mut self, env: &dyn Env) -> Result<()> {
        if !self.scaling {
            return Err(Error::Full);
        }
        let plan = self.layers[self.layers.len() - 1].plan().next(self.layers.len())?;
        env::admit(env, plan.cost::<X>(), self.bytes)?;
        boxed::extend(&mut self.layers, [TableLayer::allocate(plan)?]);
        self.bytes += plan.cost::<X>().bytes;
        Ok(())
    }

    /// Drops the newest layers while they are empty and `needless` says so of the layer before.
    #[inline(always)]
    pub fn drop_empty_layers(&mut self, needless: impl Fn(&TableLayer<X>) -> bool) {
        while let [.., before, newest] = &*self.layers
            && newest.distinct == 0
            && needless(before)
        {
            self.drop_newest();
        }
    }

    /// The newest layer must be empty.
    #[cold]
    fn drop_newest(&mut self) {
        self.bytes -=
            boxed::edit(&mut self.layers, Vec::pop).map_or(0, |layer| layer.plan().cost::<X>().bytes);
    }

    /// Runs `change` on a cell, and keeps the table's size up to date. `change` also gets that size,
    /// for [`admit`].
    #[inline(always)]
    pub fn edit<R>(&mut self, depth: usize, index: usize, change: impl FnOnce(&mut Cell<X>, u64) -> R) -> R {
        let cell = self.layers[depth].cell_mut(index);
        let before = cell.bytes();
        let result = change(cell, self.bytes);
        self.bytes = self.bytes + cell.bytes() - before;
        result
    }

    /// Gives a full shard more lines.
    #[inline(never)]
    pub fn grow_shard(&mut self, depth: usize, index: usize, env: &dyn Env) -> Result<()> {
        let plan = self.layers[depth].plan();
        self.edit(depth, index, |Cell { shard, .. }, held| {
            let next = plan.next_lines(shard, depth);
            admit(env, ((next - shard.lines().len()) * LINE_BYTES) as u64, held)?;
            shard.rebuild(plan.range, next)
        })
    }

    /// Gives a new table the contents of a whole one of the same design.
    pub fn copy_from(&mut self, other: &Self, env: &dyn Env) -> Result<()> {
        env::admit(env, Cost::of_bytes(other.bytes), 0)?;
        (1..other.layers.len()).try_for_each(|_| self.grow(env))?;
        for (depth, layer) in other.layers.iter().enumerate() {
            self.layers[depth].distinct = layer.distinct;
            for index in (0..layer.shards()).filter(|&index| layer.cell(index).shard.entries > 0) {
                let Cell { shard, extra } = layer.cell(index);
                let copy = Cell { shard: shard.duplicate()?, extra: extra.duplicate()? };
                self.edit(depth, index, |empty, _| *empty = copy);
            }
        }
        self.missing = 0;
        Ok(())
    }

    /// Goes back to an empty first layer.
    pub fn clear(&mut self) {
        boxed::edit(&mut self.layers, |layers| layers.truncate(1));
        let first = &mut self.layers[0];
        first.clear();
        self.bytes = first.plan().cost::<X>().bytes;
    }

    pub fn shards(&self) -> usize {
        self.layers.iter().map(TableLayer::shards).sum()
    }

    /// A large table takes several calls. The mover remembers the shard to go on from.
    pub fn defragment(&mut self, mover: &mut impl Mover) {
        self.layers = mover.shift(std::mem::take(&mut self.layers));
        let (resume_at, mut first) = (mover.resume_at(), 0);
        for layer in &mut self.layers {
            layer.defragment(mover);
            for index in resume_at.saturating_sub(first)..layer.shards() {
                layer.cell_mut(index).shard.defragment(mover);
                if index % 16 == 15 && mover.pause_at(first + index + 1) {
                    return;
                }
            }
            first += layer.shards();
        }
    }
}

/// Checks that a table of `held` bytes may take `extra` more. Its steps are small and many, so a
/// large table asks only now and then.
#[inline(always)]
pub fn admit(env: &dyn Env, extra: u64, held: u64) -> Result<()> {
    if held >= ADMIT_EVERY && (held + extra) / ADMIT_EVERY == held / ADMIT_EVERY {
        return Ok(());
    }
    env::admit(env, Cost::of_block(extra), held)
}
