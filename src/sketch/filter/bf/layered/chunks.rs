//! The dump of a filter that is made of Bloom layers: their bytes end to end, cut into chunks.
//!
//! docs/design.md has the layout. Two things in it protect a dump that is taken under writes:
//!
//! - Each cursor and checksum includes the filter's dump epoch, so a dump fails if bits are unset or
//!   moved while it runs. Bits that are only set do it no harm.
//! - A native chunk carries its layer's item count as of the moment when it was read. Without it a
//!   copy would hold more items than it counts, and later pass its error rate.
//!
//! RedisBloom's format has neither: its epoch is always 0, and its chunks are bare bytes.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Body, Layered};
use crate::base::error::{Error, Result};
use crate::base::memory::bits;
use crate::sketch::filter::bloom::redisbloom::RedisBloom;
use crate::sketch::filter::dump::{Chunk, HEADER_CURSOR};
use crate::sketch::filter::layers::Arrival;

const OFFSET_BITS: u32 = 44;
const TRAILER_BYTES: usize = 16;

impl Layered {
    pub fn header(&self) -> Vec<u8> {
        self.kind().header(self.dump_epoch)
    }

    pub fn chunk_after(&self, cursor: u64) -> Result<Option<Chunk<'_>>> {
        let offset = offset_of(cursor);
        if cursor != HEADER_CURSOR && cursor != self.cursor_at(offset) {
            // A filter whose epoch is still 0 never gave out such a cursor.
            return if self.dump_epoch == 0 { Ok(None) } else { Err(Error::DumpOutdated) };
        }
        Ok(self.chunk_at(offset))
    }

    pub fn chunks(&self) -> impl Iterator<Item = Chunk<'_>> {
        let mut offset = (!self.is_empty()).then_some(0);
        std::iter::from_fn(move || {
            let chunk = self.chunk_at(offset?)?;
            offset = Some(offset_of(chunk.cursor));
            Some(chunk)
        })
    }

    /// Chunks must come in order, but may be repeated. In RedisBloom's format they may be cut anywhere.
    pub fn load_chunk(&mut self, cursor: u64, data: &[u8]) -> Result<bool> {
        let (end, extent) = (offset_of(cursor), self.kind().extent());
        let (start, bytes, items) = match self.unwrap_chunk(end, data) {
            // The chunk is for bits that the header did not announce: the source has grown since, or was empty then.
            Ok((start, _, Some(_))) if self.missing == 0 && (start >= extent || self.is_empty()) => {
                return Ok(false);
            }
            Ok((start, ..)) if start < extent && end > extent => return Err(Error::ChunkTooBig),
            _ if end > extent => return Err(Error::ChunkOutside),
            unwrapped => unwrapped?,
        };
        let next = self.kind().locate(self.loaded()).filter(|_| (start..end).contains(&self.loaded()));
        if next
            .and_then(|next| self.kind().store(next.0))
            .zip(items)
            .is_some_and(|(ours, items)| items < ours.items)
        {
            return Err(Error::Damaged("the chunk belongs to another dump"));
        }
        let (arrival, mut missing) =
            (Arrival { start, bytes, last_cursor: self.loaded_cursor(), has: bits::covers }, self.missing);
        let changed = arrival.load(self.kind_mut(), &mut missing, |store, part| {
            // A filter that counts no items is dumped without its bits, so a chunk's count of 0 is checked.
            let least = u64::from(items == Some(0) && part.iter().any(|&byte| byte != 0));
            store.items = store.items.max(items.unwrap_or(0).clamp(least, store.capacity));
        })?;
        self.missing = missing;
        if let (true, 0, Body::RedisBloom(chain)) = (changed, missing, &mut self.body) {
            RedisBloom::recount(chain);
        }
        Ok(changed)
    }

    fn chunk_at(&self, offset: u64) -> Option<Chunk<'_>> {
        let (bytes, store) = self.kind().chunk_at(offset, self.missing)?;
        let data = match self.checksum_seed(offset) {
            None => Cow::Borrowed(bytes),
            Some(seed) => {
                let mut data = Vec::with_capacity(bytes.len() + TRAILER_BYTES);
                data.extend_from_slice(bytes);
                data.extend(store.items.to_le_bytes());
                data.extend(xxh3_64_with_seed(&data, seed).to_le_bytes());
                Cow::Owned(data)
            }
        };
        Some(Chunk { cursor: self.cursor_at(offset + bytes.len() as u64), data })
    }

    /// The start, bytes and stored count of a chunk that ends at `end`.
    fn unwrap_chunk<'a>(&self, end: u64, data: &'a [u8]) -> Result<(u64, &'a [u8], Option<u64>)> {
        let trailer = if self.checksum_seed(0).is_some() { TRAILER_BYTES } else { 0 };
        let len = data.len().checked_sub(trailer).filter(|&len| len > 0).ok_or(Error::BadData)?;
        let start = end.checked_sub(len as u64).ok_or(Error::BadData)?;
        let (Some(seed), &[items, checksum]) = (self.checksum_seed(start), data[len..].as_chunks().0) else {
            return Ok((start, data, None));
        };
        if xxh3_64_with_seed(&data[..len + 8], seed) != u64::from_le_bytes(checksum) {
            return Err(Error::Damaged("the chunk's checksum is wrong, or it belongs to another dump"));
        }
        Ok((start, &data[..len], Some(u64::from_le_bytes(items))))
    }

    /// `None` in the format that has no checksums.
    fn checksum_seed(&self, offset: u64) -> Option<u64> {
        let place = [offset, self.dump_epoch.into()].map(u64::to_le_bytes);
        Some(xxh3_64_with_seed(place.as_flattened(), self.kind().params().seed?))
    }

    fn loaded(&self) -> u64 {
        self.kind().extent() - self.missing
    }

    /// The cursor of the last chunk that was loaded.
    pub fn loaded_cursor(&self) -> u64 {
        if self.loaded() == 0 { HEADER_CURSOR } else { self.cursor_at(self.loaded()) }
    }

    fn cursor_at(&self, offset: u64) -> u64 {
        u64::from(self.dump_epoch % 512) << OFFSET_BITS | (offset + 1)
    }
}

fn offset_of(cursor: u64) -> u64 {
    (cursor % (1 << OFFSET_BITS)).saturating_sub(1)
}
