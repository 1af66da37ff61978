//! RedisBloom's count-min sketch, which tells how often an item was seen, and never says too few.
//!
//! An item has one counter in each row of a grid. Others share those counters, so the least of them
//! is the estimate.

pub mod counter;
mod merge;
mod stored;

use self::counter::{USUAL_BYTES, for_its_size};
use super::grid::{Grid, Size};
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::memory::cost::Cost;

/// The sum of the increments stops where a reply's integers do.
const MOST_COUNT: u64 = i64::MAX as u64;

#[derive(Debug)]
pub struct CountMin {
    grid: Grid,
    count: u64,
}

/// An increment that did not count in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excess {
    Overflow,
    Underflow,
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
    /// `cell` is one of [`counter::SIZES`].
    pub fn new(size: Size, cell: usize, env: &dyn Env) -> Result<Self> {
        Ok(Self { grid: Grid::allocate(size, cell, Cost::default(), env)?, count: 0 })
    }

    pub fn dimensions(&self) -> Size {
        self.grid.size
    }

    pub fn cell_bytes(&self) -> usize {
        self.grid.cell
    }

    /// The sum of all increments.
    pub fn count(&self) -> u64 {
        self.count.min(MOST_COUNT)
    }

    /// Adds to each item its increment, and passes on its new estimate.
    ///
    /// Counters of the usual size stop at their maximum and stay there, so an estimate is never too low. Otherwise an
    /// item that would take a counter or the count out of range changes nothing.
    #[inline(always)]
    pub fn increment<'a>(
        &mut self,
        items: impl ExactSizeIterator<Item = &'a [u8]>,
        increments: &[i64],
        answer: impl FnMut(Result<u64, Excess>),
    ) {
        for_its_size!(self.increment_cells(items, increments, answer));
    }

    #[inline(always)]
    fn increment_cells<'a, const CELL: usize>(
        &mut self,
        items: impl ExactSizeIterator<Item = &'a [u8]>,
        increments: &[i64],
        mut answer: impl FnMut(Result<u64, Excess>),
    ) {
        let (most, sticks, mut count) = (counter::most(CELL), CELL == USUAL_BYTES, self.count());
        let (locator, cells, mut increments) =
            (self.grid.locator(), self.grid.cells_mut::<CELL>(), increments.iter());
        locator.for_each(
            items,
            #[inline(always)]
            |spot| {
                let (more, mut least) = (increments.next().copied().unwrap_or(0), most);
                if !sticks || more < 0 {
                    let fits =
                        |value: u64, most| value.checked_add_signed(more).is_some_and(|sum| sum <= most);
                    let mut counters = spot.cells.iter().map(|&index| counter::read(cells[index]));
                    if !(fits(count, MOST_COUNT)
                        && counters.all(|value| sticks && value == most || fits(value, most)))
                    {
                        return answer(Err(if more < 0 { Excess::Underflow } else { Excess::Overflow }));
                    }
                }
                for &index in spot.cells {
                    let old = counter::read(cells[index]);
                    let new =
                        if sticks && old == most { most } else { old.wrapping_add_signed(more).min(most) };
                    (cells[index], least) = (counter::write(new), least.min(new));
                }
                count = count.wrapping_add_signed(more).min(MOST_COUNT);
                answer(if sticks && least == most && more >= 0 { Err(Excess::Overflow) } else { Ok(least) });
            },
        );
        self.count = count;
    }

    /// Passes on each item's estimate.
    #[inline(always)]
    pub fn query<'a>(&self, items: impl ExactSizeIterator<Item = &'a [u8]>, answer: impl FnMut(u64)) {
        for_its_size!(self.query_cells(items, answer));
    }

    #[inline(always)]
    fn query_cells<'a, const CELL: usize>(
        &self,
        items: impl ExactSizeIterator<Item = &'a [u8]>,
        mut answer: impl FnMut(u64),
    ) {
        let cells = self.grid.cells::<CELL>();
        self.grid.locator().for_each(
            items,
            #[inline(always)]
            |spot| {
                answer(
                    spot.cells.iter().fold(u64::MAX, |least, &index| least.min(counter::read(cells[index]))),
                )
            },
        );
    }
}
