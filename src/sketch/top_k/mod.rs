//! RedisBloom's top-k list, which keeps the most frequent items of a stream by the HeavyKeeper method.
//!
//! Each cell of a grid has a fingerprint and a count. An item adds to the cells that are its own, and
//! wears down those of others, with a chance that falls as their count rises. So frequent items keep their
//! cells. A heap holds the `k` items with the highest counts.

mod cell;
mod decay;
mod heap;
mod stored;
mod work;

pub use self::cell::CELL_BYTES;
use self::cell::Cell;
use self::decay::Decay;
use self::heap::Heap;
use super::grid::{self, Grid, Size};
use super::stored::Stored;
use crate::base::env::{self, Env};
use crate::base::error::Result;
use crate::base::memory::cost::Cost;

/// The longest list that can be created.
pub const MAX_K: u32 = 10_000_000;
/// The memory guard is not asked about a call whose items are shorter than this.
const GUARDED_FROM: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TopKParams {
    pub k: u32,
    pub size: Size,
    pub decay: f64,
}

impl TopKParams {
    /// RedisBloom's 56 cells, whatever `k` is.
    pub fn redisbloom(k: u32) -> Self {
        Self { k, size: Size { width: 8, depth: 7 }, decay: 0.9 }
    }

    /// Rows so wide that the top items seldom share a cell. A very long list gets less for each item.
    pub fn sized_for(k: u32) -> Self {
        Self {
            size: Size { width: (16 * u64::from(k)).clamp(256, 2 * u64::from(k) + (1 << 20)), depth: 4 },
            ..Self::redisbloom(k)
        }
    }
}

#[derive(Debug)]
pub struct TopK {
    grid: Grid,
    heap: Heap,
    decay: Decay,
}

impl TopK {
    pub fn new(TopKParams { k, size, decay }: TopKParams, env: &dyn Env) -> Result<Self> {
        Ok(Self {
            grid: Grid::allocate(size, CELL_BYTES, Heap::cost(k), env)?,
            heap: Heap::new(k)?,
            decay: Decay::new(decay, 0),
        })
    }

    pub fn params(&self) -> TopKParams {
        TopKParams { k: self.heap.len() as u32, size: self.grid.size, decay: self.decay.base }
    }

    /// Checks that there is room for those of the items that may enter the list.
    #[inline(always)]
    pub fn admit(&self, lengths: impl Iterator<Item = usize>, env: &dyn Env) -> Result<()> {
        let (sum, longest) = lengths.fold((0, 0), |(sum, longest), len| (sum + len, len.max(longest)));
        let most = sum.min(longest * self.heap.len());
        if most < GUARDED_FROM { Ok(()) } else { env::admit(env, Cost::of_bytes(most as u64), self.size()) }
    }

    /// Adds to each item its units, and passes on the item that it pushed off the list, if any.
    #[inline(always)]
    pub fn add<'a>(
        &mut self,
        items: impl ExactSizeIterator<Item = &'a [u8]>,
        mut units: impl Iterator<Item = u32>,
        mut answer: impl FnMut(Option<Box<[u8]>>),
    ) {
        let (locator, cells) = (self.grid.locator(), self.grid.cells_mut());
        locator.for_each(
            items,
            #[inline(always)]
            |grid::Spot { item, cells: indexes, fingerprint }| {
                let (units, mut best) = (units.next().unwrap_or(0), 0);
                for &index in indexes {
                    let cell = self.decay.add(Cell::of(cells[index]), fingerprint, units);
                    (cells[index], best) = (cell.bytes(), best.max(cell.count_of(fingerprint)));
                }
                answer(if best < self.heap.least() {
                    None
                } else {
                    self.heap.offer(item, fingerprint, best)
                });
            },
        );
    }

    pub fn is_listed(&self, item: &[u8]) -> bool {
        self.heap.find(item, grid::fingerprint(item)).is_some()
    }

    /// Passes on each item's estimate.
    #[inline(always)]
    pub fn count<'a>(&self, items: impl ExactSizeIterator<Item = &'a [u8]>, mut answer: impl FnMut(u32)) {
        let cells = self.grid.cells();
        self.grid.locator().for_each(
            items,
            #[inline(always)]
            |spot| {
                let best = spot
                    .cells
                    .iter()
                    .fold(0, |best, &index| Cell::of(cells[index]).count_of(spot.fingerprint).max(best));
                let is_stale = (1..self.heap.least()).contains(&best)
                    && self.heap.find(spot.item, spot.fingerprint).is_some();
                answer(if is_stale { 0 } else { best });
            },
        );
    }

    /// The items that have a count, highest first.
    pub fn list(&self) -> Vec<(&[u8], u32)> {
        let mut list: Vec<_> = self
            .heap
            .slots()
            .filter(|slot| slot.count > 0)
            .map(|slot| (slot.item.unwrap_or_default(), slot.count))
            .collect();
        list.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        list
    }
}
