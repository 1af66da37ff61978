//! The dump: the layers' bytes end to end, cut into chunks. A chunk's cursor is 1 plus the offset of its end.
//!
//! The format has no checksum and no epoch. A dump is only whole if the filter does not
//! change meanwhile, because evictions and compactions move fingerprints from one chunk to another.

use std::borrow::Cow;

use super::geometry::Geometry;
use super::{Cuckoo, scan};
use crate::base::bits;
use crate::base::error::{Error, Result};
use crate::sketch::filter::dump::{CHUNK_BYTES, Chunk, HEADER_CURSOR};

const BAD_CHUNK: Error = Error::Message("Couldn't load chunk!");

/// What the cursors of the dump that a filter came from count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cursors {
    Bytes,
    /// RedisBloom 2.2.0 to 2.2.6.
    Buckets,
    /// The header may be from those releases. The first chunk will tell.
    Unknown,
}

impl Cuckoo {
    /// The chunk after the one that had `cursor`, or `None` at the end.
    pub fn chunk_after(&self, cursor: u64) -> Option<Chunk<'_>> {
        let unit = self.cursor_unit();
        let start = cursor.saturating_sub(1).checked_mul(unit).filter(|&start| start < self.loaded())?;
        let (depth, at) = self.geometry.locate(start);
        let rest = &self.layers[depth].store.bits.bytes()[at..];
        let len = (rest.len().min(CHUNK_BYTES) as u64).min(self.loaded() - start) / unit * unit;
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
        let (start, loaded) = (end - len, self.loaded());
        if start > loaded {
            return Err(Error::ChunkSkipped { cursor: self.loaded_cursor() });
        }
        if self.missing == 0 && !self.has_bytes(start, data) {
            return Err(Error::NotLoading);
        }
        self.cursors = cursors;
        if end <= loaded {
            return Ok(false);
        }
        for (depth, at, piece) in pieces(self.geometry, loaded, &data[(loaded - start) as usize..]) {
            let store = &mut self.layers[depth].store;
            bits::fill(&mut store.bits.bytes_mut()[at..][..piece.len()], piece);
            store.items += scan::occupied(piece);
        }
        self.missing = self.extent() - end;
        if self.missing == 0 {
            self.items = self.occupied();
        }
        Ok(true)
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

    fn has_bytes(&self, start: u64, data: &[u8]) -> bool {
        pieces(self.geometry, start, data)
            .all(|(depth, at, piece)| self.layers[depth].store.bits.bytes()[at..].starts_with(piece))
    }

    fn loaded(&self) -> u64 {
        self.extent() - self.missing
    }

    #[cold]
    fn loaded_cursor(&self) -> u64 {
        1 + self.loaded() / self.cursor_unit()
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

/// Cuts a stretch that lies within a filter at the ends of its layers. Each piece comes with its layer and
/// its offset there.
fn pieces(
    geometry: Geometry,
    mut start: u64,
    mut rest: &[u8],
) -> impl Iterator<Item = (usize, usize, &[u8])> {
    std::iter::from_fn(move || {
        let (depth, at) = (!rest.is_empty()).then(|| geometry.locate(start))?;
        let piece = rest.split_off(..(geometry.extent(depth + 1) - start).min(rest.len() as u64) as usize)?;
        start += piece.len() as u64;
        Some((depth, at, piece))
    })
}
