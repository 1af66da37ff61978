//! The weighted sum of count-min sketches.

use super::counter::{self, USUAL_BYTES, for_its_size};
use super::{CountMin, MOST_COUNT};
use crate::base::cpu::Kernel;
use crate::base::error::{Error, Result};

const OVERFLOW: Error = Error::Message("CMS: MERGE overflow");
/// So many sums stay in the CPU's first cache.
const BLOCK: usize = 1024;

/// A sketch and its weight. `None` stands for the destination.
pub type Term<'a> = (Option<&'a CountMin>, i64);

/// Works out the sums of the cells from `start` on, and says whether all fit in a counter. Unless `lenient`,
/// nothing may be taken from or with a full counter, whose true count is not known.
#[inline(always)]
fn sum_block<const CELL: usize>(
    destination: &CountMin,
    terms: &[Term],
    start: usize,
    sums: &mut [i64],
    lenient: bool,
) -> bool {
    let cannot_wrap =
        CELL < 8 && terms.iter().map(|term| u128::from(term.1.unsigned_abs())).sum::<u128>() < 1 << 31;
    let subtracts = CELL == USUAL_BYTES && !lenient && terms.iter().any(|term| term.1 < 0);
    let mut fits = true;
    sums.fill(0);
    for &(source, weight) in terms.iter().filter(|term| term.1 != 0) {
        let cells: &[[u8; CELL]] = &source.unwrap_or(destination).grid.cells()[start..][..sums.len()];
        let pairs = sums.iter_mut().zip(cells.iter().map(|&cell| counter::read(cell) as i64));
        if cannot_wrap {
            pairs.for_each(|(sum, cell)| *sum += cell * weight);
        } else {
            for (sum, cell) in pairs {
                let next = cell.checked_mul(weight).and_then(|product| product.checked_add(*sum));
                (*sum, fits) = (next.unwrap_or(0), fits & next.is_some());
            }
        }
        fits &= !subtracts || !cells.iter().fold(false, |full, &cell| full | (cell == [u8::MAX; CELL]));
    }
    fits && sums.iter().fold(0, |bits, &sum| bits | sum as u64) <= counter::most(CELL)
}

impl CountMin {
    /// Becomes the sum of the terms. A failure changes nothing. `lenient` is for a merge that RedisBloom has
    /// made already, whose count wraps round and which takes a full counter as exact.
    pub fn merge(&mut self, terms: &[Term], lenient: bool) -> Result<()> {
        if terms.iter().any(|term| term.0.is_some_and(|source| source.grid.size != self.grid.size)) {
            return Err(Error::Message("CMS: width/depth is not equal"));
        }
        if terms.iter().any(|term| term.0.is_some_and(|source| source.grid.cell != self.grid.cell)) {
            return Err(Error::Message("CMS: cell_size is not equal"));
        }
        let count = terms.iter().try_fold(0i64, |sum, &(source, weight)| {
            (source.unwrap_or(self).count() as i64).checked_mul(weight)?.checked_add(sum)
        });
        let count = count
            .and_then(|count| count.try_into().ok())
            .or(lenient.then_some(MOST_COUNT))
            .ok_or(OVERFLOW)?;
        for_its_size!(self.merge_cells(terms, lenient)).map(|()| self.count = count)
    }

    fn merge_cells<const CELL: usize>(&mut self, terms: &[Term], lenient: bool) -> Result<()> {
        let (mut sums, len) = ([0; BLOCK], self.grid.cells::<CELL>().len());
        let blocks = || (0..len).step_by(BLOCK).map(|start| (start, BLOCK.min(len - start)));
        Kernel::best().run(
            #[inline(always)]
            |_| {
                for (start, len) in blocks() {
                    if !sum_block::<CELL>(self, terms, start, &mut sums[..len], lenient) {
                        return Err(OVERFLOW);
                    }
                }
                for (start, len) in blocks() {
                    sum_block::<CELL>(self, terms, start, &mut sums[..len], true);
                    let cells = self.grid.cells_mut::<CELL>()[start..].iter_mut();
                    cells.zip(&sums[..len]).for_each(|(cell, &sum)| *cell = counter::write(sum as u64));
                }
                Ok(())
            },
        )
    }
}
