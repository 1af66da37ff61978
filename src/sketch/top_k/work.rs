//! The limit on the work of one call.
//!
//! With a decay near 1, an increment takes a draw for nearly every unit in every row. A quicker method would
//! give other counts than replicas and AOFs of earlier releases get, so a call that would take long is refused.

use std::collections::HashMap;

use super::TopK;
use super::cell::Cell;
use crate::base::error::{Error, Result};
use crate::sketch::grid::{MAX_DEPTH, Spot};

/// The draws that any call may take.
const DRAWS_A_CALL: u64 = 1 << 22;
/// Each item brings this many more, so that a long call of ordinary increments is never refused.
const DRAWS_AN_ITEM: u64 = 2 * MAX_DEPTH;
const TOO_SLOW: Error = Error::Message(
    "TopK: these increments would stop the server for too long at this list's depth and decay; send smaller \
     ones, or fewer in a call",
);

impl TopK {
    /// Whether increments are sure to be within the limit, whatever the cells hold.
    #[inline(always)]
    pub fn is_surely_quick(&self, units: &[u32]) -> bool {
        let draws: u64 = units.iter().map(|&units| u64::from(self.decay.most_draws(units))).sum();
        draws.saturating_mul(self.grid.size.depth) <= most_draws(units)
    }

    /// Tries the increments on copies of their cells, and refuses them as soon as they pass the limit.
    #[cold]
    pub fn check_work<'a>(
        &self,
        items: impl ExactSizeIterator<Item = &'a [u8]>,
        units: &[u32],
    ) -> Result<()> {
        let (mut left, mut units, mut decay) = (most_draws(units), units.iter(), self.decay);
        let (cells, mut copies) = (self.grid.cells(), HashMap::new());
        let mut try_item = |Spot { cells: indexes, fingerprint, .. }: Spot| {
            let units = units.next().copied().unwrap_or(0);
            let needed = (2 * copies.len() * size_of::<(usize, Cell)>()) as u64;
            copies.try_reserve(indexes.len()).or(Err(Error::AllocationFailed { needed }))?;
            for &index in indexes {
                let (cell, before) = (copies.entry(index).or_insert(Cell::of(cells[index])), decay.draws);
                *cell = decay.add(*cell, fingerprint, units);
                left = left.checked_sub(decay.draws.wrapping_sub(before).into()).ok_or(TOO_SLOW)?;
            }
            Ok(())
        };
        let mut outcome = Ok(());
        self.grid.locator().for_each(items, |spot| {
            if outcome.is_ok() {
                outcome = try_item(spot);
            }
        });
        outcome
    }
}

fn most_draws(units: &[u32]) -> u64 {
    DRAWS_A_CALL + DRAWS_AN_ITEM * units.len() as u64
}
