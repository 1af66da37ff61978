//! The union of windows.

use super::{Generation, SLICES, Window};
use crate::error::Result;
use crate::filter::chain;
use crate::filter::env::{Cost, Env};
use crate::filter::kind::Kind;
use crate::filter::native::merge::Union;

impl Window {
    /// Merges slice by slice, as of the latest slice that any of the windows has reached.
    pub fn merge(&mut self, sources: &[&Self], env: &dyn Env) -> Result<bool> {
        let latest = sources.iter().fold(self.slice, |latest, source| latest.max(source.slice));
        let (mut unions, mut fresh) = (Vec::new(), Vec::new());
        for slice in latest.saturating_sub(SLICES)..=latest {
            let theirs: Vec<_> = sources.iter().filter_map(|source| source.generation(slice)).collect();
            if theirs.is_empty() {
                continue;
            }
            let target = match self.generation(slice) {
                Some(ours) => ours,
                None => fresh.push_mut(self.plan_generation(slice)),
            };
            // The same part of the union is taken to be renewed as of the generations in it.
            let (renewed, items) = theirs.iter().chain([&target]).fold((0, 0), |(renewed, items), part| {
                (renewed + u128::from(part.renewed), items + u128::from(part.chain.items()))
            });
            let union = Union::plan(&target.chain, theirs.iter().map(|part| &part.chain).collect())?;
            unions.push((slice, union, renewed, items.max(1)));
        }
        let extra =
            fresh.iter().map(Generation::cost).chain(unions.iter().map(|(_, union, ..)| union.cost()));
        extra.sum::<Cost>().admit(self.cost().bytes, env)?;
        fresh.iter_mut().try_for_each(|generation| generation.chain.layers[0].store.bits.allocate())?;
        unions.iter_mut().try_for_each(|(_, union, ..)| union.allocate())?;

        let mut changed = latest > self.slice || !fresh.is_empty();
        self.advance(latest * self.slice_ms());
        chain::extend(&mut self.generations, fresh);
        self.generations.sort_by_key(|generation| generation.slice);
        for (slice, union, renewed, items) in unions {
            if let Some(target) = self.generations.iter_mut().find(|generation| generation.slice == slice)
                && union.apply(&mut target.chain)
            {
                target.renewed = (u128::from(target.chain.items()) * renewed / items) as u64;
                changed = true;
            }
        }
        Ok(changed)
    }
}
