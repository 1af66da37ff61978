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
use crate::base::bits;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::faults::{self, PageSet};
use crate::sketch::filter::bloom::redisbloom::RedisBloom;
use crate::sketch::filter::dump::{CHUNK_BYTES, Chunk, HEADER_CURSOR};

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
    pub fn load_chunk(&mut self, cursor: u64, data: &[u8], env: &dyn Env) -> Result<bool> {
        let (end, loaded, extent) = (offset_of(cursor), self.loaded(), self.extent());
        let (start, bytes, items) = match self.unwrap_chunk(end, data) {
            // The source grew during the dump. These layers hold only items added since it began.
            Ok((start, _, Some(_))) if start >= extent && self.missing == 0 => return Ok(false),
            Ok((start, ..)) if start < extent && end > extent => return Err(Error::ChunkTooBig),
            _ if end > extent => return Err(Error::ChunkOutside),
            unwrapped => unwrapped?,
        };
        if start > loaded {
            return Err(Error::ChunkSkipped { cursor: self.loaded_cursor() });
        }
        if end <= loaded {
            // An empty filter needs no chunks. If their checksum holds, their bits came after its header.
            let known = self.is_empty() && items.is_some() || self.covers(start, bytes);
            return if known || self.missing > 0 { Ok(false) } else { Err(Error::NotLoading) };
        }
        let (mut index, mut at) = self.find(loaded).ok_or(Error::ChunkOutside)?;
        if items.zip(self.kind().store(index)).is_some_and(|(items, store)| items < store.items) {
            return Err(Error::Damaged("the chunk belongs to another dump"));
        }
        let mut rest = &bytes[(loaded - start) as usize..];
        while let Some(store) = self.kind_mut().store_mut(index).filter(|_| !rest.is_empty()) {
            let (part, later) = rest.split_at(rest.len().min(store.bits.len() - at));
            if at == 0 && faults::is_large(store.bits.len()) && !store.is_sparse() {
                env.map_soon(PageSet::all(store.bits.bytes()));
            }
            bits::fill(&mut store.bits.bytes_mut()[at..][..part.len()], part);
            // A filter that counts no items is dumped without its bits, so a chunk's count of 0 is checked.
            let least = u64::from(items == Some(0) && part.iter().any(|&byte| byte != 0));
            store.items = store.items.max(items.unwrap_or(0).clamp(least, store.capacity));
            (rest, index, at) = (later, index + 1, 0);
        }
        self.missing = extent - end;
        if let (0, Body::RedisBloom(chain)) = (self.missing, &mut self.body) {
            RedisBloom::recount(chain);
        }
        Ok(true)
    }

    fn chunk_at(&self, offset: u64) -> Option<Chunk<'_>> {
        let (index, start) = self.find(offset)?;
        let store = self.kind().store(index)?;
        let loaded = self.loaded().checked_sub(offset).filter(|&loaded| loaded > 0)?;
        let rest = &store.bits.bytes()[start..];
        let bytes = &rest[..rest.len().min(CHUNK_BYTES).min(loaded as usize)];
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

    /// Whether the filter has every bit of a stretch that lies within it.
    fn covers(&self, start: u64, mut rest: &[u8]) -> bool {
        let Some((index, mut at)) = self.find(start) else { return false };
        self.stores().skip(index).all(|store| {
            let (part, later) = rest.split_at(rest.len().min(store.bits.len() - at));
            let covered = bits::covers(&store.bits.bytes()[at..], part);
            (rest, at) = (later, 0);
            covered
        })
    }

    /// The layer that holds `offset`, and the offset within it.
    fn find(&self, mut offset: u64) -> Option<(usize, usize)> {
        for (index, store) in self.stores().enumerate() {
            match offset.checked_sub(store.bits.len() as u64) {
                Some(beyond) => offset = beyond,
                None => return Some((index, offset as usize)),
            }
        }
        None
    }

    /// `None` in the format that has no checksums.
    fn checksum_seed(&self, offset: u64) -> Option<u64> {
        let place = [offset, self.dump_epoch.into()].map(u64::to_le_bytes);
        Some(xxh3_64_with_seed(place.as_flattened(), self.params().seed?))
    }

    pub(super) fn extent(&self) -> u64 {
        self.stores().map(|store| store.bits.len() as u64).sum()
    }

    fn loaded(&self) -> u64 {
        self.extent() - self.missing
    }

    pub(super) fn loaded_cursor(&self) -> u64 {
        if self.loaded() == 0 { HEADER_CURSOR } else { self.cursor_at(self.loaded()) }
    }

    fn cursor_at(&self, offset: u64) -> u64 {
        u64::from(self.dump_epoch % 512) << OFFSET_BITS | (offset + 1)
    }
}

fn offset_of(cursor: u64) -> u64 {
    (cursor % (1 << OFFSET_BITS)).saturating_sub(1)
}
