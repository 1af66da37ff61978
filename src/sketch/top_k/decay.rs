//! Wearing down another item's cell. Each unit lowers a count by 1 with the chance `base ^ count`.
//!
//! The draws come from a counter that is stored with the list, so replicas and a replayed AOF draw the same.

use super::cell::Cell;

/// A draw has 53 bits, so a smaller chance never comes up.
const LEAST_CHANCE: f64 = 1.0 / (1u64 << 53) as f64;
/// Below this chance it is quicker to draw the number of units until the next success.
const GAPS_BELOW: f64 = 0.125;

#[derive(Clone, Copy, Debug)]
pub struct Decay {
    pub base: f64,
    pub draws: u32,
    /// The highest count that has a chance to fall.
    most: u32,
}

/// Multiplications give the same result on every machine, which `powi` does not promise.
#[inline(always)]
fn power(mut base: f64, mut exponent: u32) -> f64 {
    let mut result = 1.0;
    while exponent > 0 {
        result *= std::hint::select_unpredictable(exponent % 2 == 1, base, 1.0);
        (base, exponent) = (base * base, exponent / 2);
    }
    result
}

impl Decay {
    pub fn new(base: f64, draws: u32) -> Self {
        let most = if base < 1.0 { (libm::log(LEAST_CHANCE) / libm::log(base)) as u32 } else { u32::MAX };
        Self { base, draws, most }
    }

    /// The cell once an item has added its units to it.
    #[inline(always)]
    pub(super) fn add(&mut self, cell: Cell, fingerprint: u32, units: u32) -> Cell {
        if cell.count == 0 || cell.fingerprint == fingerprint {
            Cell { fingerprint, count: cell.count.saturating_add(units) }
        } else {
            self.wear(cell, fingerprint, units)
        }
    }

    /// About the most draws that wearing one cell takes. A unit takes at most one. And on average the
    /// largest increment is spent, or has emptied the cell, within half of `most` draws.
    #[inline(always)]
    pub(super) fn most_draws(&self, units: u32) -> u32 {
        if self.base == 1.0 { 0 } else { units.min(self.most) }
    }

    /// A number between 0 and 1, by the mixing of SplitMix64.
    #[inline(always)]
    fn draw(&mut self, fingerprint: u32) -> f64 {
        self.draws = self.draws.wrapping_add(1);
        let mut bits =
            (u64::from(fingerprint) << 32 | u64::from(self.draws)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (bits >> 11 | 1) as f64 * LEAST_CHANCE
    }

    /// If the count reaches 0, the item takes the cell with the units that are left, including the last.
    #[inline(always)]
    fn wear(&mut self, cell: Cell, fingerprint: u32, units: u32) -> Cell {
        if cell.count > self.most {
            return cell;
        }
        if units != 1 || self.base == 1.0 {
            return self.wear_by_many(cell, fingerprint, units);
        }
        let count = cell.count - u32::from(self.draw(fingerprint) < power(self.base, cell.count));
        std::hint::select_unpredictable(count == 0, Cell { fingerprint, count: 1 }, Cell { count, ..cell })
    }

    fn wear_by_many(&mut self, mut cell: Cell, fingerprint: u32, mut units: u32) -> Cell {
        if self.base == 1.0 {
            let sure = units.min(cell.count).saturating_sub(1);
            (cell.count, units) = (cell.count - sure, units - sure);
        }
        let mut chance = power(self.base, cell.count);
        while units > 0 {
            if chance < GAPS_BELOW {
                let draw = self.draw(fingerprint);
                // The first test is enough for most draws, and needs no logarithm.
                if 1.0 - draw > chance * f64::from(units) {
                    break;
                }
                let failures = (libm::log(draw) / libm::log1p(-chance)) as u32;
                if failures >= units {
                    break;
                }
                units -= failures;
            } else if self.base < 1.0 && self.draw(fingerprint) >= chance {
                units -= 1;
                continue;
            }
            if cell.count == 1 {
                return Cell { fingerprint, count: units };
            }
            (cell.count, units, chance) = (cell.count - 1, units - 1, chance / self.base);
        }
        cell
    }
}
