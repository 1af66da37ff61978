//! The dump: the layers' bytes end to end, cut into chunks. A chunk's cursor is 1 plus the offset of its end.
//!
//! The format has no checksum and no epoch. A dump is only whole if the filter does not
//! change meanwhile, because evictions and compactions move fingerprints from one chunk to another.

use std::borrow::Cow;

use super::{Cuckoo, Cursors, scan};
use crate::base::error::{Error, Result};
use crate::sketch::filter::dump::{Chunk, HEADER_CURSOR};
use crate::sketch::filter::layers::{Arrival, Layers};

const BAD_CHUNK: Error = Error::Message("Couldn't load chunk!");

impl Cuckoo {
    /// The chunk after the one that had `cursor`, or `None` at the end.
    pub fn chunk_after(&self, cursor: u64) -> Option<Chunk<'_>> {
        let unit = self.cursor_unit();
        let start = cursor.saturating_sub(1).checked_mul(unit)?;
        let (rest, _) = self.chunk_at(start, self.missing)?;
        let len = rest.len() as u64 / unit * unit;
        Some(Chunk { cursor: 1 + (start + len) / unit, data: Cow::Borrowed(&rest[..len as usize]) })
    }

    /// The chunks that a copy needs after the header to be in the same state, half-loaded or not.
    pub fn chunks(&self) -> impl Iterator<Item = Chunk<'_>> {
        let first = self.chunk_after(HEADER_CURSOR).filter(|_| !self.is_empty());
        std::iter::successors(first, |chunk| self.chunk_after(chunk.cursor))
    }

    /// Takes a chunk in, and says whether that changed the filter. Chunks must come in order, but may be
    /// repeated and cut anywhere.
    pub fn load_chunk(&mut self, cursor: u64, data: &[u8]) -> Result<bool> {
        let (size, len) = (u64::from(self.geometry.bucket_size), data.len() as u64);
        let position = cursor.saturating_sub(1);
        let cursors = match self.cursors {
            Cursors::Unknown if size > 1 && position.checked_mul(size) == Some(len) => Cursors::Buckets,
            Cursors::Unknown => Cursors::Bytes,
            known => known,
        };
        let end = if cursors == Cursors::Buckets { position.saturating_mul(size) } else { position };
        if len == 0 || len > end || end > self.extent() {
            return Err(BAD_CHUNK);
        }
        let arrival =
            Arrival { start: end - len, bytes: data, last_cursor: self.loaded_cursor(), has: <[u8]>::eq };
        let mut missing = self.missing;
        let changed = arrival.load(self, &mut missing, |store, part| store.items += scan::occupied(part))?;
        (self.missing, self.cursors) = (missing, cursors);
        if missing == 0 {
            self.items = self.occupied();
        }
        Ok(changed)
    }

    /// Refuses a filter that still waits for chunks, and so would give wrong answers.
    #[inline]
    pub fn check_whole(&self) -> Result<()> {
        if self.missing == 0 {
            Ok(())
        } else {
            Err(Error::HalfLoaded { family: "CF", cursor: self.loaded_cursor() })
        }
    }

    fn loaded_cursor(&self) -> u64 {
        1 + (self.extent() - self.missing) / self.cursor_unit()
    }

    /// The bytes for each step of the cursors that are given out. A half-loaded filter keeps to its source's.
    fn cursor_unit(&self) -> u64 {
        if self.missing > 0 && self.cursors == Cursors::Buckets {
            self.geometry.bucket_size.into()
        } else {
            1
        }
    }
}
