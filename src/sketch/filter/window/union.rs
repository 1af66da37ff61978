//! The union of windows, shard by shard. An item that several have keeps its latest slice.

use std::cmp::Reverse;

use super::large::Large;
use super::{Entries, Window};
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::boxed;
use crate::base::memory::cost::Cost;
use crate::sketch::filter::table;
use crate::sketch::filter::table::layer::Cell;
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
        let (slice, cells) = (latest.max(now), || all().flat_map(Self::cells));
        let mut places = boxed::room_for(cells().count())?;
        places.extend(cells().map(|(depth, index, cell)| ((depth, index), cell)));
        places.sort_unstable_by_key(|place| place.0);
        // The union is built beside the window, and is at least as large as any part.
        env::admit(env, Cost::of_bytes(all().map(Self::bytes).max().unwrap_or(0)), self.bytes())?;
        let (mut union, mut gained) = (Large::allocate(self.design(), env)?, false);
        let mut ours = self.cells().peekable();
        for place in places.chunk_by(|a, b| a.0 == b.0) {
            let ((depth, index), cells) = (place[0].0, place.iter().map(|place| place.1));
            let mut entries = boxed::room_for(cells.clone().map(|cell| cell.shard.entries as usize).sum())?;
            entries.extend(cells.flat_map(|cell| cell.live(slice)));
            entries.sort_unstable_by_key(|&(number, slice)| (number, Reverse(slice)));
            entries.dedup_by_key(|entry| entry.0);
            let before = ours.next_if(|ours| (ours.0, ours.1) == (depth, index));
            gained |= !before.into_iter().flat_map(|ours| ours.2.live(slice)).eq(entries.iter().copied());
            while union.table.layers.len() <= depth && !entries.is_empty() {
                union.table.grow(env)?;
            }
            let Some(layer) = union.table.layers.get(depth) else { continue };
            let items = layer.distinct + entries.len() as u64;
            if items > layer.limit || entries.len() > MOST_ENTRIES as usize {
                return Err(Error::MergeOverflow { items, capacity: layer.limit });
            }
            let cell = Cell::of(layer.range, &entries)?;
            table::admit(env, cell.bytes(), union.bytes())?;
            union.set_cell(depth, index, cell, slice);
        }
        drop(ours);
        if !gained {
            return Ok(self.advance(slice * self.slice_ms()));
        }
        (self.entries, self.slice) = (Some(Box::new(Entries::Large(union))), slice);
        self.reduce();
        Ok(true)
    }
}
