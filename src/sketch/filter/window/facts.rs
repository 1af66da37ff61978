//! The figures that BF.INFO, BF.DEBUG and BF.PLAN report for a window.

use super::cell::{Span, TAGS};
use super::large::Large;
use super::{Entries, Window};
use crate::base::env::Env;
use crate::sketch::filter::facts::{Counts, Facts, LayerFacts};
use crate::sketch::filter::params::Params;
use crate::sketch::filter::slices::SLICES;
use crate::sketch::filter::table::layer::{GROWTH, Plan};

impl Facts for Window {
    fn params(&self) -> Params {
        let (seed, window, &Self { error, capacity, expansion, .. }) =
            (Some(self.seed), Some(self.seconds), self);
        Params { error, capacity, expansion, seed, window, ..Params::DEFAULT }
    }

    fn growths(&self) -> usize {
        if let Entries::Large(large) = self.entries() { large.table.layers.len() - 1 } else { 0 }
    }

    fn probes_after(&self, _: u64) -> usize {
        self.growths() + 2
    }

    /// An estimate for a steady flow.
    fn later_bytes(&self) -> u64 {
        let first = self.design().first;
        let table = if first.shards > 1 { first.cost::<Span>().bytes + size_of::<Large>() as u64 } else { 0 };
        let entries = Plan { limit: self.capacity + self.capacity.div_ceil(SLICES), ..first }.full_bytes();
        size_of::<Entries>() as u64 + table + entries
    }

    fn next_step(&self) -> Option<u64> {
        self.design().first.next(1).ok().map(|next| next.cost::<Span>().bytes)
    }

    /// Describes each layer, up to the last that has live entries.
    fn layer_facts(&self, env: &dyn Env) -> Vec<LayerFacts> {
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

    fn counts(&self, env: &dyn Env) -> Counts {
        let live = self.live(env.now() / self.slice_ms());
        let layers = live.iter().rposition(|&items| items > 0).unwrap_or(0) + 1;
        let later = (1..layers as u32).map(|depth| self.first_layer().0 * GROWTH.pow(depth));
        Counts { capacity: self.capacity + later.sum::<u64>(), items: live.iter().sum(), layers }
    }
}
