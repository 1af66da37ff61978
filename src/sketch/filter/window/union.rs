//! The union of windows, shard by shard. An item that several have keeps its latest slice.

use std::cmp::Reverse;

use super::cell::Span;
use super::{Entries, Window};
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::boxed;
use crate::base::memory::cost::Cost;
use crate::sketch::filter::table;
use crate::sketch::filter::table::layer::{Cell, Plan};
use crate::sketch::filter::table::shard::MOST_ENTRIES;

impl Window {
    /// Merges as of the latest slice that the clock or any of the windows has reached. Says whether
    /// that changed the window. A failure changes nothing.
    pub fn merge(&mut self, sources: &[&Self], env: &dyn Env) -> Result<bool> {
        env.check_clock()?;
        let all = || sources.iter().copied().chain([&*self]);
        let latest = all().map(|window| window.slice).max().unwrap_or(0);
        let now = if env.knows_write_time() { env.now() / self.slice_ms() } else { latest };
        // A replay is not refused, because the merge has already happened elsewhere.
        if latest > now && all().any(|window| window.live(now) != window.live(latest)) && !env.is_replay() {
            return Err(Error::MergeAhead);
        }
        let slice = latest.max(now);
        let changes = self.changes(sources, slice, env)?;
        let Some(&(last_depth, ..)) = changes.last() else {
            return Ok(self.advance(slice * self.slice_ms()));
        };
        let old_slice = self.slice;
        let large = self.enlarge(env)?;
        if let Err(error) = (large.table.layers.len()..=last_depth).try_for_each(|_| large.table.grow(env)) {
            large.drop_empty_layers();
            self.reduce();
            return Err(error);
        }
        large.advance(old_slice, slice);
        changes.into_iter().for_each(|(depth, index, cell)| large.set_cell(depth, index, cell, slice));
        self.slice = slice;
        self.reduce();
        Ok(true)
    }

    /// The cells that gain from the sources, as they are to be, each after its layer and its index.
    fn changes(
        &self,
        sources: &[&Self],
        slice: u64,
        env: &dyn Env,
    ) -> Result<Vec<(usize, usize, Cell<Span>)>> {
        let cells = || sources.iter().flat_map(|source| source.cells());
        let mut places = boxed::room_for(cells().count())?;
        places.extend(cells().map(|(depth, index, cell)| ((depth, index), cell)));
        places.sort_unstable_by_key(|place| place.0);
        // The new cells are built beside the old ones, and are at least as large as any source's.
        env::admit(
            env,
            Cost::of_bytes(sources.iter().map(|source| source.bytes()).max().unwrap_or(0)),
            self.bytes(),
        )?;
        let (mut changes, mut live, mut held) =
            (boxed::room_for(places.len())?, self.live(slice), self.bytes());
        for place in places.chunk_by(|a, b| a.0 == b.0) {
            let (depth, index) = place[0].0;
            let before = || self.cell(depth, index).into_iter().flat_map(|cell| cell.live(slice));
            let cells = place.iter().map(|place| place.1).chain(self.cell(depth, index));
            let mut entries = boxed::room_for(cells.clone().map(|cell| cell.shard.entries as usize).sum())?;
            entries.extend(cells.flat_map(|cell| cell.live(slice)));
            entries.sort_unstable_by_key(|&(number, slice)| (number, Reverse(slice)));
            entries.dedup_by_key(|entry| entry.0);
            if before().eq(entries.iter().copied()) {
                continue;
            }
            let Plan { range, limit, .. } = self.plan_of(depth)?;
            live.resize(live.len().max(depth + 1), 0);
            live[depth] += (entries.len() - before().count()) as u64;
            if entries.len() > MOST_ENTRIES as usize {
                return Err(Error::MergeOverflow { items: live[depth], capacity: limit });
            }
            let cell = Cell::of(range, &entries)?;
            table::admit(env, cell.bytes(), held)?;
            held += cell.bytes();
            changes.push((depth, index, cell));
        }
        // A layer that was loaded under writes may be over its limit already.
        for (depth, &items) in live.iter().enumerate() {
            let capacity = self.plan_of(depth)?.limit;
            if items > capacity {
                return Err(Error::MergeOverflow { items, capacity });
            }
        }
        Ok(changes)
    }

    fn plan_of(&self, depth: usize) -> Result<Plan> {
        (1..=depth).try_fold(self.design().first, Plan::next)
    }

    fn cell(&self, depth: usize, index: usize) -> Option<&Cell<Span>> {
        match self.entries() {
            Entries::Small(cell) => ((depth, index) == (0, 0)).then_some(cell),
            Entries::Large(large) => large.table.layers.get(depth).map(|layer| layer.cell(index)),
        }
    }
}
