//! A table as a run of chunks, each of whole shards. docs/design.md has the byte layout.
//!
//! The shards of all layers are numbered from the oldest layer's first, and are dumped from the last
//! to the first. A dump may run under writes: an entry never moves to another shard, and a deletion
//! can hand an item down to an entry in an older layer, which is copied later, but never up.

use bytes::{Buf, BufMut};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Table;
use super::layer::{Cell, Extra, Plan, TableLayer};
use super::line::Line;
use super::overflow::Overflow;
use super::shard::Shard;
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::boxed;
use crate::base::memory::cache::LINE_BYTES;
use crate::base::memory::cost::Cost;
use crate::sketch::filter::dump::{Chunk, HEADER_CURSOR};

/// Small enough that a chunk is checked within a millisecond.
const CHUNK_BYTES: usize = 256 << 10;
/// The value of `missing` before the first chunk, which tells how many layers there are.
const ALL_MISSING: u64 = u64::MAX;
/// A chunk's cursor is this plus the number of shards that are still to come.
const LAST_CURSOR: u64 = HEADER_CURSOR + 1;

const BAD_SHARD: Error = Error::Damaged("a shard's numbers are out of order or out of range");
pub const OVERFULL: Error = Error::Damaged("a layer holds more items than its capacity");

/// A cell that was read from a chunk: its layer, its index there, its count of distinct numbers, and the cell.
pub type Taken<X> = (usize, usize, u64, Cell<X>);

/// What a dump needs to know of a table, beside its cells.
pub struct Dumped {
    pub seed: u64,
    pub first: Plan,
    pub shards: u64,
    pub missing: u64,
    pub bytes: u64,
}

/// Whether a cursor lies beyond the chunks of a table of so many shards.
pub fn is_past_the_end(cursor: u64, shards: usize) -> bool {
    cursor > LAST_CURSOR + shards as u64
}

/// Every chunk, from the function that gives the one after a cursor.
pub fn all<'a>(
    has_chunks: bool,
    after: impl Fn(u64) -> Option<Chunk<'a>>,
) -> impl Iterator<Item = Chunk<'a>> {
    std::iter::successors(has_chunks.then(|| after(HEADER_CURSOR)).flatten(), move |last| after(last.cursor))
}

impl Dumped {
    pub fn chunk_after<'a, X: Extra + 'a>(
        &self,
        cursor: u64,
        cell_at: impl Fn(u64) -> Option<&'a Cell<X>>,
    ) -> Option<Chunk<'static>> {
        match cursor.checked_sub(LAST_CURSOR) {
            None => self.chunk(self.shards, true, cell_at),
            Some(end) => self.chunk(end, false, cell_at),
        }
    }

    /// The shards below `end`, as many as fit. Those of a layer that was dropped meanwhile are empty.
    fn chunk<'a, X: Extra + 'a>(
        &self,
        end: u64,
        is_first: bool,
        cell_at: impl Fn(u64) -> Option<&'a Cell<X>>,
    ) -> Option<Chunk<'static>> {
        if end <= self.missing {
            return None;
        }
        let (mut data, mut start) =
            (Vec::with_capacity((self.bytes as usize + 64).min(CHUNK_BYTES + (32 << 10))), end);
        data.put_u64_le(end);
        data.put_u8(is_first.into());
        while start > self.missing && data.len() < CHUNK_BYTES {
            start -= 1;
            match cell_at(start) {
                Some(cell) if cell.shard.entries > 0 => put_cell(&mut data, cell),
                _ => data.put_u32_le(0),
            }
        }
        data.put_u64_le(0);
        self.reseal(LAST_CURSOR + start, &mut data);
        Some(Chunk { cursor: LAST_CURSOR + start, data: data.into() })
    }

    fn reseal(&self, cursor: u64, data: &mut [u8]) {
        if let Some((covered, checksum)) = data.split_last_chunk_mut() {
            *checksum = self.checksum(covered, cursor.wrapping_sub(LAST_CURSOR)).to_le_bytes();
        }
    }

    fn checksum(&self, data: &[u8], start: u64) -> u64 {
        let Plan { shards, range, limit } = self.first;
        let place = [start, shards, range, limit].map(u64::to_le_bytes);
        xxh3_64_with_seed(data, xxh3_64_with_seed(place.as_flattened(), self.seed))
    }
}

impl<X: Extra> Table<X> {
    /// Whether a copy needs chunks after the header.
    pub fn has_chunks(&self) -> bool {
        self.missing > 0 || !self.is_empty()
    }

    /// Makes a new table wait for its chunks.
    pub fn expect_chunks(&mut self) {
        self.missing = ALL_MISSING;
    }

    /// The cursor of the last chunk that was loaded, if more are needed.
    #[inline(always)]
    pub fn waits_after(&self) -> Option<u64> {
        match self.missing {
            0 => None,
            ALL_MISSING => Some(HEADER_CURSOR),
            missing => Some(LAST_CURSOR + missing),
        }
    }

    fn dumped(&self) -> Dumped {
        let (first, shards) = (self.layers[0].plan(), self.shards() as u64);
        Dumped { seed: self.seed, first, shards, missing: self.missing, bytes: self.bytes }
    }

    fn cell_at(&self, shard: u64) -> Option<&Cell<X>> {
        self.place(shard).map(|(depth, index)| self.layers[depth].cell(index))
    }

    pub fn chunk_after(&self, cursor: u64) -> Option<Chunk<'static>> {
        self.dumped().chunk_after(cursor, |shard| self.cell_at(shard))
    }

    pub fn chunks(&self) -> impl Iterator<Item = Chunk<'_>> {
        all(self.has_chunks(), |cursor| self.chunk_after(cursor))
    }

    /// Gives a chunk the checksum of what it holds.
    pub fn reseal(&self, cursor: u64, data: &mut [u8]) {
        self.dumped().reseal(cursor, data);
    }

    /// The layer and the index of a shard.
    pub fn place(&self, mut shard: u64) -> Option<(usize, usize)> {
        for (depth, layer) in self.layers.iter().enumerate() {
            match shard.checked_sub(layer.shards() as u64) {
                Some(beyond) => shard = beyond,
                None => return Some((depth, shard as usize)),
            }
        }
        None
    }

    /// Checks a chunk, and returns its cells for the caller to put in, or `None` if it is not needed.
    /// Chunks must come in order, but may be repeated. A failure changes nothing.
    /// `check` says whether the layers can take the cells.
    pub fn take_chunk(
        &mut self,
        cursor: u64,
        data: &[u8],
        env: &dyn Env,
        check: impl FnOnce(&[TableLayer<X>], &[Taken<X>]) -> Result<()>,
    ) -> Result<Option<Vec<Taken<X>>>> {
        let start = cursor.checked_sub(LAST_CURSOR).ok_or(Error::BadData)?;
        let (mut input, checksum) = data.split_last_chunk().ok_or(Error::BadData)?;
        if self.dumped().checksum(input, start) != u64::from_le_bytes(*checksum) {
            return Err(Error::Damaged("the chunk's checksum is wrong, or it belongs to another dump"));
        }
        let (end, is_first) = (input.try_get_u64_le()?, input.try_get_u8()? != 0);
        let Some(cursor) = self.waits_after() else {
            // An empty filter needs no chunks. Any items in them were added after its header was taken.
            let known = self.is_empty()
                || self
                    .dumped()
                    .chunk(end, is_first, |shard| self.cell_at(shard))
                    .is_some_and(|ours| ours.data == data);
            return if known { Ok(None) } else { Err(Error::NotLoading) };
        };
        if start >= self.missing {
            return Ok(None);
        } else if end <= start || if self.missing == ALL_MISSING { !is_first } else { end != self.missing } {
            return Err(Error::ChunkSkipped { cursor });
        }

        let depth = self.layers.len();
        let cells = self.take_cells(start..end, input, env);
        let cells =
            cells.and_then(|cells| check(&self.layers, &cells).map(|()| cells)).inspect_err(|_| {
                while self.layers.len() > depth {
                    self.drop_newest();
                }
            })?;
        self.missing = start;
        Ok(Some(cells))
    }

    /// Reads the cells that are not empty. For the first chunk it adds the layers.
    fn take_cells(
        &mut self,
        shards: std::ops::Range<u64>,
        mut input: &[u8],
        env: &dyn Env,
    ) -> Result<Vec<Taken<X>>> {
        const MISFIT: Error = Error::Damaged("the chunk does not fit the filter's layers");
        if self.missing == ALL_MISSING {
            // The sum is checked before any layer is allocated.
            let plans = std::iter::successors(Some((1, self.layers[0].plan())), |&(depth, plan)| {
                Some((depth + 1, plan.next(depth).ok().filter(|_| self.scaling)?))
            });
            let mut sum = 0;
            let ends_here = |(_, plan): &(usize, Plan)| {
                sum += plan.shards;
                sum == shards.end
            };
            let (depth, _) = plans.clone().find(ends_here).ok_or(MISFIT)?;
            // A layer is added only when the one before is full, so ask for room for the full ones. Otherwise
            // a chunk of a few bytes could claim layers of any size.
            let filled = plans.take(depth - 1).map(|(_, plan)| plan.full_bytes()).sum();
            env::admit(env, Cost::of_bytes(filled), self.bytes)?;
            (1..depth).try_for_each(|_| self.grow(env))?;
        }
        env::admit(env, Cost::of_bytes(input.len() as u64), self.bytes)?;
        let mut cells = Vec::new();
        for shard in shards.rev() {
            let (depth, index) = self.place(shard).ok_or(MISFIT)?;
            let layer = &self.layers[depth];
            let Some((cell, distinct)) = take_cell(&mut input, layer.range)? else { continue };
            cells.push((depth, index, distinct, cell));
        }
        if input.is_empty() { Ok(cells) } else { Err(MISFIT) }
    }
}

/// How many distinct numbers the layer at `depth` has with the cells of a chunk.
pub fn distinct_with<X: Extra>(layers: &[TableLayer<X>], cells: &[Taken<X>], depth: usize) -> u64 {
    layers[depth].distinct + cells.iter().filter(|cell| cell.0 == depth).map(|cell| cell.2).sum::<u64>()
}

/// The check of a chunk for a table in which every number counts towards its layer's limit.
pub fn check_fill<X: Extra>(layers: &[TableLayer<X>], cells: &[Taken<X>]) -> Result<()> {
    let fits = |depth| distinct_with(layers, cells, depth) <= layers[depth].most_loaded();
    if (0..layers.len()).all(fits) { Ok(()) } else { Err(OVERFULL) }
}

fn put_cell<X: Extra>(out: &mut Vec<u8>, Cell { shard, extra }: &Cell<X>) {
    out.put_u32_le(shard.lines().len() as u32);
    out.put_u8(shard.format.remainder_bits);
    out.put_u32_le(shard.overflow.len() as u32);
    out.put_slice(shard.lines().as_flattened());
    out.put_slice(shard.overflow.packed());
    extra.put(out);
}

/// Reads what [`put_cell`] wrote, and counts its distinct numbers. `None` is an empty cell.
fn take_cell<X: Extra>(input: &mut &[u8], range: u64) -> Result<Option<(Cell<X>, u64)>> {
    let count = input.try_get_u32_le()? as usize;
    if count == 0 {
        return Ok(None);
    }
    let (remainder_bits, overflowed) = (input.try_get_u8()?, input.try_get_u32_le()? as usize);
    let stored = input.split_off(..count * LINE_BYTES).ok_or(BAD_SHARD)?;
    let mut lines = boxed::zeroed::<Line>(count)?;
    lines.as_flattened_mut().copy_from_slice(stored);
    let overflow = Overflow::from_packed(
        range,
        input.split_off(..overflowed * Overflow::width(range)).ok_or(BAD_SHARD)?,
    )?;
    let (shard, distinct) =
        Shard::from_parts(range, remainder_bits, lines, overflow, X::MOST_COPIES)?.ok_or(BAD_SHARD)?;
    let extra = X::take(input, &shard, range)?;
    Ok(Some((Cell { shard, extra }, distinct)))
}
