//! A window as a header and chunks. docs/design.md has the byte layout.

use bytes::{Buf, BufMut};
use either::Either;
use xxhash_rust::xxh3::Xxh3Default;

use super::cell::Span;
use super::{Entries, Window};
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::cost::Cost;
use crate::sketch::filter::dump::Chunk;
use crate::sketch::filter::facts::Facts;
use crate::sketch::filter::header;
use crate::sketch::filter::params::Params;
use crate::sketch::filter::table::chunks::{self, Dumped};
use crate::sketch::filter::table::layer::Cell;

impl Window {
    fn has_chunks(&self) -> bool {
        match self.entries() {
            Entries::Small(cell) => cell.shard.entries > 0,
            Entries::Large(large) => large.table.has_chunks(),
        }
    }

    pub fn header(&self) -> Vec<u8> {
        header::encode(header::WINDOW_VERSION, &self.params(), 0, |out| {
            out.put_u64_le(self.slice);
            out.put_u8(self.has_chunks().into());
        })
    }

    /// Reads what follows the parameters in a header. Also says whether chunks follow.
    pub fn decode(params: &Params, input: &mut &[u8]) -> Result<(Self, bool)> {
        let window = Self { slice: input.try_get_u64_le()?, ..Self::new(params, 0) };
        if !Self::suits(params) || window.slice > window.last_slice() {
            return Err(Error::Damaged("the window's time or error rate is out of range"));
        }
        Ok((window, input.try_get_u8()? != 0))
    }

    /// The last slice that a window can be in. Times are signed 64-bit numbers in commands.
    fn last_slice(&self) -> u64 {
        i64::MAX as u64 / self.slice_ms()
    }

    /// Like a new window, it needs room for its size at capacity, and may then grow to that unasked.
    pub fn expect_chunks(&mut self, env: &dyn Env) -> Result<()> {
        env::admit(env, Cost::of_bytes(self.later_bytes()), 0)?;
        self.enlarge(env).map(|large| large.table.expect_chunks())
    }

    #[inline(always)]
    pub fn waits_after(&self) -> Option<u64> {
        if let Entries::Large(large) = self.entries() { large.table.waits_after() } else { None }
    }

    pub fn chunk_after(&self, cursor: u64) -> Option<Chunk<'static>> {
        match self.entries() {
            Entries::Large(large) => large.table.chunk_after(cursor),
            Entries::Small(cell) => {
                let first = self.design().first;
                let dumped =
                    Dumped { seed: self.seed, first, shards: first.shards, missing: 0, bytes: cell.bytes() };
                dumped.chunk_after(cursor, |shard| (shard == 0).then_some(cell))
            }
        }
    }

    pub fn chunks(&self) -> impl Iterator<Item = Chunk<'_>> {
        chunks::all(self.has_chunks(), |cursor| self.chunk_after(cursor))
    }

    pub fn load_chunk(&mut self, cursor: u64, data: &[u8], env: &dyn Env) -> Result<bool> {
        let last_slice = self.last_slice();
        let changed = match (self.entries.as_deref_mut(), &mut self.slice) {
            (Some(Entries::Large(large)), slice) => large.load_chunk(cursor, data, slice, last_slice, env)?,
            // A whole window only checks the chunk, for which it needs a table.
            _ => {
                let Entries::Small(cell) = self.entries() else { return Err(Error::Internal) };
                self.table_of(cell, env)?.load_chunk(cursor, data, &mut 0, last_slice, env)?
            }
        };
        if changed {
            self.reduce();
        }
        Ok(changed)
    }

    /// Covers the live entries alone, because each server drops the others in its own time.
    pub fn digest(&self, mut digest: impl FnMut(&[u8])) {
        digest(&header::encode(header::WINDOW_VERSION, &self.params(), 0, |out| {
            out.put_u64_le(self.slice);
            out.put_u64_le(self.waits_after().unwrap_or(0));
        }));
        let mut hasher = Xxh3Default::new();
        for (depth, index, cell) in self.cells() {
            for (number, slice) in cell.live(self.slice) {
                hasher
                    .update([depth as u64, index as u64, number, slice].map(u64::to_le_bytes).as_flattened());
            }
        }
        digest(&hasher.digest128().to_le_bytes());
    }

    /// The cells that have entries, each after its layer and its index.
    pub(super) fn cells(&self) -> impl Iterator<Item = (usize, usize, &Cell<Span>)> {
        let all = match self.entries() {
            Entries::Small(cell) => Either::Left([(0, 0, cell)].into_iter()),
            Entries::Large(large) => {
                Either::Right(large.table.layers.iter().enumerate().flat_map(|(depth, layer)| {
                    (0..layer.shards()).map(move |index| (depth, index, layer.cell(index)))
                }))
            }
        };
        all.filter(|(.., cell)| cell.shard.entries > 0)
    }
}
