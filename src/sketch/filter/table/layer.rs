//! An exact multiset of numbers, spread over shards.
//!
//! An item's number is its 128-bit hash, taken as a fraction, times `shards * range`. An absent item
//! is taken for present only if its number is in the layer, so with `n` distinct numbers the error
//! rate is exactly `n / (shards * range)`.

use std::mem::ManuallyDrop;

use bytemuck::Zeroable;

use super::line::LineFormat;
use super::overflow::Overflow;
use super::shard::{self, PLANNED_LOAD, Shard, Spot};
use crate::base::error::{Error, Result};
use crate::base::hash::Hash;
use crate::base::memory::block::Mover;
use crate::base::memory::boxed;
use crate::base::memory::cache::{self, LINE_BYTES, PAGE_BYTES};
use crate::base::memory::cost::{Cost, MAX_BYTES};

/// A first layer's shards are sized to fill this many lines, which is one of the allocator's size classes.
const FULL_SHARD_LINES: u64 = 128;
/// The most numbers that a later layer plans for one shard.
const MOST_PER_SHARD: u64 = 12_288;
/// Each layer takes this many times the items of the one before. Its memory follows the items that
/// it has, so the large step wastes nothing and keeps the chain short.
pub const GROWTH: u64 = 16;
const MOST_RANGE: u64 = 1 << 62;

/// What a table keeps with each shard. All zeros must be what an empty shard has.
pub trait Extra: Default + Zeroable + std::fmt::Debug {
    /// The most copies of one number that a shard holds.
    const MOST_COPIES: u32;

    /// The bytes of any allocation of its own.
    fn bytes(&self) -> u64;
    fn put(&self, out: &mut Vec<u8>);
    /// Reads what [`Self::put`] wrote, and checks it against the shard.
    fn take(input: &mut &[u8], shard: &Shard, range: u64) -> Result<Self>;
    fn duplicate(&self) -> Result<Self>;
}

#[derive(Clone, Debug, Default, Zeroable)]
pub struct Cell<X> {
    pub shard: Shard,
    pub extra: X,
}

impl<X: Extra> Cell<X> {
    #[inline(always)]
    pub fn bytes(&self) -> u64 {
        self.shard.bytes() + self.extra.bytes()
    }
}

/// The dimensions of a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    pub shards: u64,
    /// The numbers of each shard are below this.
    pub range: u64,
    /// The most distinct numbers that the layer takes.
    pub limit: u64,
}

impl Plan {
    /// A first layer of `shards` shards that keeps `rate` with `limit` items.
    pub fn first(limit: u64, rate: f64, shards: u64) -> Self {
        let range = libm::ceil(limit as f64 / rate / shards as f64) as u64;
        Self { shards, range: range.min(MOST_RANGE).next_multiple_of(8), limit }
    }

    /// How many shards a first layer should have.
    pub fn shards_for(limit: u64, rate: f64) -> u64 {
        const SAMPLE: u64 = 1 << 14;
        if limit <= FULL_SHARD_LINES {
            return 1;
        }
        let lines = shard::lines_for(SAMPLE, (SAMPLE as f64 / rate) as u64, PLANNED_LOAD) as u64;
        (limit * lines).div_ceil(SAMPLE * FULL_SHARD_LINES)
    }

    /// The layer after this one, which will have the index `depth`.
    ///
    /// The first layer has 3/4 of the error rate, the next four 1/20 each, and from then on each has
    /// half of the one before. Each layer's numbers refine those of the last, because its
    /// `shards * range` is a multiple of the last one's. Deletion relies on that.
    pub fn next(self, depth: usize) -> Result<Self> {
        let finer = match depth {
            1 => GROWTH * 15,
            2..=4 => GROWTH,
            _ => GROWTH * 2,
        };
        let limit = self.limit * GROWTH;
        let split = limit.div_ceil(self.shards * MOST_PER_SHARD).next_power_of_two().min(GROWTH);
        let range =
            self.range.checked_mul(finer / split).filter(|&range| range <= MOST_RANGE && limit <= MAX_BYTES);
        Ok(Self { shards: self.shards * split, range: range.ok_or(Error::TooManyLayers(depth))?, limit })
    }

    /// The lines of a shard when the layer is at its limit.
    pub fn full_lines(self) -> usize {
        let lines = shard::lines_for(self.limit.div_ceil(self.shards), self.range, PLANNED_LOAD);
        // A slightly higher load is better than the next size class.
        lines.min(shard::whole_class(lines - lines / 32))
    }

    /// The lines that a full shard of the layer at `depth` grows to.
    pub fn next_lines(self, shard: &Shard, depth: usize) -> usize {
        let (lines, full) = (shard.lines().len(), self.full_lines());
        let next = shard::whole_class(lines + 1);
        // Skipping a size class saves a rebuild, and wastes little: a first layer is expected to fill
        // anyway, and a later one is still a small part of the table while its shards are short.
        let hurried = lines > 0 && lines < if depth == 0 { full } else { 24 };
        let next = if hurried { shard::whole_class(next + 1) } else { next };
        if lines < full { next.min(full) } else { next }
    }

    /// The allocations of an empty layer.
    pub fn cost<X: Extra>(self) -> Cost {
        Cost::of_block(size_of::<TableLayer<X>>() as u64)
            + Cost::of_block(self.shards * size_of::<Cell<X>>() as u64)
    }

    /// About how many more bytes the layer has at its limit.
    pub fn full_bytes(self) -> u64 {
        let (lines, entries) = (self.full_lines() as u64, self.limit.div_ceil(self.shards));
        let slots = u64::from(LineFormat::best(self.range.div_ceil(lines)).slots);
        // The mean excess of a line's Poisson load over its slots, by the normal approximation.
        let mean = entries as f64 / lines as f64;
        let z = (slots as f64 - mean) / libm::sqrt(2.0 * mean);
        let excess = libm::sqrt(mean / 2.0)
            * (libm::exp(-z * z) / libm::sqrt(std::f64::consts::PI) - z * libm::erfc(z));
        let overflow = 1.1 * excess * (lines * Overflow::width(self.range) as u64) as f64;
        self.shards * (lines * LINE_BYTES as u64 + overflow as u64)
    }
}

#[derive(Debug)]
pub struct TableLayer<X: Extra> {
    /// Dropped by hand, so that an empty layer is freed without touching its pages.
    cells: Box<[ManuallyDrop<Cell<X>>]>,
    pub range: u64,
    pub limit: u64,
    pub distinct: u64,
}

impl<X: Extra> TableLayer<X> {
    pub fn allocate(Plan { shards, range, limit }: Plan) -> Result<Self> {
        const { assert!(size_of::<Cell<X>>() == LINE_BYTES) };
        Ok(Self { cells: boxed::zeroed(shards as usize)?, range, limit, distinct: 0 })
    }

    pub fn plan(&self) -> Plan {
        Plan { shards: self.shards() as u64, range: self.range, limit: self.limit }
    }

    #[inline(always)]
    pub fn shards(&self) -> usize {
        self.cells.len()
    }

    /// Whether the layer stays in the CPU's cache, so that prefetching would be wasted.
    #[inline(always)]
    pub fn is_small(&self) -> bool {
        self.shards() <= 8
    }

    #[inline(always)]
    pub fn cell(&self, index: usize) -> &Cell<X> {
        &self.cells[index]
    }

    #[inline(always)]
    pub fn cell_mut(&mut self, index: usize) -> &mut Cell<X> {
        &mut self.cells[index]
    }

    #[inline(always)]
    pub fn prefetch_cell(&self, index: usize) {
        cache::prefetch_address(self.cells.as_ptr().wrapping_add(index).addr());
    }

    /// An item's shard, and its number there.
    #[inline(always)]
    pub fn locate(&self, hash: Hash) -> (usize, u64) {
        let (shard, rest) = hash.times(self.cells.len() as u64);
        (shard as usize, rest.times(self.range).0)
    }

    #[inline(always)]
    pub fn spot(&self, hash: Hash) -> (usize, Spot) {
        let (index, number) = self.locate(hash);
        (index, self.cell(index).shard.spot(number))
    }

    /// The most numbers that a dump may bring. Under writes its shards are copied at different times, so
    /// their sum can be a little over the limit.
    pub fn most_loaded(&self) -> u64 {
        self.limit + self.limit / 8
    }

    pub fn current_rate(&self) -> f64 {
        self.distinct as f64 / self.shards() as f64 / self.range as f64
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.distinct) > 0 {
            let used = self.cells.iter_mut().filter(|cell| cell.shard.entries > 0);
            used.for_each(|cell| drop(std::mem::take::<Cell<X>>(cell)));
        }
    }

    pub fn defragment(&mut self, mover: &mut impl Mover) {
        if size_of_val(&*self.cells) <= PAGE_BYTES {
            self.cells = mover.shift(std::mem::take(&mut self.cells));
        }
    }
}

impl<X: Extra> Drop for TableLayer<X> {
    fn drop(&mut self) {
        self.clear();
    }
}
