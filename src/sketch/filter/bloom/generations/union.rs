//! The union of windows, generation by generation.

use super::{Generation, Generations};
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::boxed;
use crate::base::memory::cost::Cost;
use crate::sketch::filter::bloom::kind::BloomKind;
use crate::sketch::filter::bloom::native::union::Union;
use crate::sketch::filter::slices::SLICES;

impl Generations {
    /// The time as of which windows are merged: the latest that the clock or any of them has
    /// reached. A replay is not refused, because the merge has already happened elsewhere.
    pub fn merge_time(&self, sources: &[&Self], env: &dyn Env) -> Result<u64> {
        let all = || sources.iter().chain([&self]).map(|window| &**window);
        env.check_clock()?;
        let latest = all().map(|window| window.clock().time()).max().unwrap_or(0);
        let now = if env.knows_write_time() { env.now() } else { latest };
        if all().any(|window| window.live(now).len() > window.live(latest).len()) && !env.is_replay() {
            return Err(Error::MergeAhead);
        }
        Ok(latest.max(now))
    }

    /// Merges the generations that are live at `time`, to which the caller then advances.
    pub fn merge(&mut self, sources: &[&Self], time: u64, env: &dyn Env) -> Result<bool> {
        let latest = time / self.slice_ms();
        let (mut unions, mut fresh) = (Vec::new(), Vec::new());
        for slice in latest.saturating_sub(SLICES)..=latest {
            let theirs: Vec<_> = sources.iter().filter_map(|source| source.generation(slice)).collect();
            if theirs.is_empty() {
                continue;
            }
            let target = match self.generation(slice) {
                Some(ours) => ours,
                None => {
                    fresh.push(self.plan_generation(slice));
                    &fresh[fresh.len() - 1]
                }
            };
            let union = Union::plan(&target.chain, theirs.iter().map(|part| &part.chain).collect())?;
            unions.push((slice, union, theirs));
        }
        let extra = fresh.iter().map(Generation::cost).chain(unions.iter().map(|(_, union, _)| union.cost()));
        env::admit(env, extra.sum::<Cost>(), self.cost().bytes)?;
        fresh.iter_mut().try_for_each(|generation| generation.chain.layers[0].store.bits.allocate())?;
        unions.iter_mut().try_for_each(|(_, union, _)| union.allocate())?;

        let mut changed = !fresh.is_empty();
        boxed::extend(&mut self.generations, fresh);
        self.generations.sort_by_key(|generation| generation.slice);
        for (slice, union, theirs) in unions {
            let Some(target) = self.generations.iter_mut().find(|ours| ours.slice == slice) else { continue };
            let counts = |part: &Generation| (u128::from(part.renewed), u128::from(part.chain.items()));
            let parts: Vec<_> = theirs.iter().map(|part| counts(part)).chain([counts(target)]).collect();
            let (renewed, items) = parts.iter().fold((0, 0), |sum, part| (sum.0 + part.0, sum.1 + part.1));
            let gained = union.apply(&mut target.chain);
            // Bits do not tell which items were renewed, so that count is estimated. A union that gained items
            // gets the fraction that its parts had, and no union has fewer than one of its parts.
            let share = if gained { u128::from(target.chain.items()) * renewed / items.max(1) } else { 0 };
            let renewed =
                (parts.iter().fold(share, |most, part| most.max(part.0)) as u64).min(target.chain.items());
            changed |= gained || renewed != target.renewed;
            target.renewed = renewed;
        }
        Ok(changed)
    }
}
