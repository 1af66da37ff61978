//! RedisBloom's count-min sketch, which tells how often an item was seen, and never says too few.
//!
//! An item has one 32-bit counter in each row of a grid. Others share those counters, so the least of them
//! is the estimate.

mod merge;
mod stored;

use super::grid::{Grid, Size};
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::memory::cost::Cost;

/// Where a counter stops.
pub const FULL: u32 = u32::MAX;
pub const CELL_BYTES: usize = 4;
/// The sum of the increments stops where a reply's integers do.
const MOST_COUNT: u64 = i64::MAX as u64;

#[derive(Debug)]
pub struct CountMin {
    grid: Grid<CELL_BYTES>,
    count: u64,
}

/// The size at which an estimate is over by more than `error` of the count with at most this probability.
pub fn size_for(error: f64, probability: f64) -> Size {
    // RedisBloom rounds to 32-bit floats, which can give a row less. Its replicas must get the same size.
    let rounded = libm::ceilf(libm::log10f(probability as f32) / libm::log10f(0.5));
    let depth = if rounded >= 1.0 && rounded.is_finite() {
        rounded.into()
    } else {
        libm::ceil(-libm::log2(probability))
    };
    Size { width: libm::ceil(2.0 / error) as u64, depth: depth as u64 }
}

impl CountMin {
    pub fn new(size: Size, env: &dyn Env) -> Result<Self> {
        Ok(Self { grid: Grid::allocate(size, Cost::default(), env)?, count: 0 })
    }

    pub fn dimensions(&self) -> Size {
        self.grid.size
    }

    /// The sum of all increments.
    pub fn count(&self) -> u64 {
        self.count.min(MOST_COUNT)
    }

    /// Adds to each item its increment, and passes on its new estimate.
    #[inline(always)]
    pub fn increment<'a>(
        &mut self,
        items: impl ExactSizeIterator<Item = &'a [u8]>,
        increments: &[u64],
        mut answer: impl FnMut(u32),
    ) {
        self.count =
            increments.iter().fold(self.count, |count, &more| count.saturating_add(more)).min(MOST_COUNT);
        let (locator, cells, mut increments) =
            (self.grid.locator(), self.grid.cells_mut(), increments.iter());
        locator.for_each(
            items,
            #[inline(always)]
            |spot| {
                let (more, mut least) =
                    (increments.next().map_or(0, |&more| more.min(FULL.into()) as u32), FULL);
                for &index in spot.cells {
                    let counter = u32::from_le_bytes(cells[index]).saturating_add(more);
                    (cells[index], least) = (counter.to_le_bytes(), least.min(counter));
                }
                answer(least);
            },
        );
    }

    /// Passes on each item's estimate.
    #[inline(always)]
    pub fn query<'a>(&self, items: impl ExactSizeIterator<Item = &'a [u8]>, mut answer: impl FnMut(u32)) {
        let cells = self.grid.cells();
        self.grid.locator().for_each(
            items,
            #[inline(always)]
            |spot| {
                answer(
                    spot.cells.iter().fold(FULL, |least, &index| least.min(u32::from_le_bytes(cells[index]))),
                )
            },
        );
    }
}
