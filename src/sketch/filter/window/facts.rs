//! The figures that BF.INFO, BF.DEBUG and BF.PLAN report for a window.

use super::cell::{Span, TAGS};
use super::large::Large;
use super::{Entries, SLICES, Window};
use crate::base::env::Env;
use crate::sketch::filter::bloom::kind::Counts;
use crate::sketch::filter::bloom::layer::LayerFacts;
use crate::sketch::filter::table::layer::Plan;

impl Window {
    /// Estimates the bytes that a new window grows by under a steady flow, and those of the second layer that
    /// a burst would add.
    pub fn later_bytes(&self) -> (u64, Option<u64>) {
        let first = self.design().first;
        let table = if first.shards > 1 { first.cost::<Span>().bytes + size_of::<Large>() as u64 } else { 0 };
        (
            size_of::<Entries>() as u64
                + table
                + Plan { limit: self.capacity + self.capacity.div_ceil(SLICES), ..first }.full_bytes(),
            first.next(1).ok().map(|next| next.cost::<Span>().bytes),
        )
    }

    /// Describes each layer, up to the last that has live entries.
    pub fn facts(&self, env: &dyn Env) -> Vec<LayerFacts> {
        let (mut live, mut plan) = (self.live(env.now() / self.slice_ms()), self.design().first);
        live.truncate(live.iter().rposition(|&items| items > 0).unwrap_or(0) + 1);
        let describe = |(depth, items): (usize, u64)| {
            plan = if depth > 0 { plan.next(depth).unwrap_or(plan) } else { plan };
            let bytes = match self.entries() {
                Entries::Small(cell) => cell.bytes(),
                Entries::Large(large) => {
                    (0..plan.shards as usize).map(|index| large.table.layers[depth].cell(index).bytes()).sum()
                }
            };
            let rate = |items: u64| (items * TAGS) as f64 / plan.shards as f64 / plan.range as f64;
            let capacity = if depth > 0 { plan.limit } else { self.capacity };
            LayerFacts {
                bytes,
                bits: bytes * 8,
                hashes: 1,
                hash_width: 128,
                capacity,
                items,
                rate: rate(plan.limit),
                current_rate: rate(items),
            }
        };
        live.into_iter().enumerate().map(describe).collect()
    }

    pub fn counts(&self, env: &dyn Env) -> Counts {
        let live = self.live(env.now() / self.slice_ms());
        let layers = live.iter().rposition(|&items| items > 0).unwrap_or(0) + 1;
        let later = (1..layers as u32).map(|depth| self.first_layer().0 * 16u64.pow(depth));
        Counts { capacity: self.capacity + later.sum::<u64>(), items: live.iter().sum(), layers }
    }
}
