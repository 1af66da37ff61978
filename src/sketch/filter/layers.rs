//! A filter whose layers are plain blocks of bytes, as Bloom and cuckoo filters are. Its dump is those bytes end
//! to end.

use super::dump::CHUNK_BYTES;
use crate::base::error::{Error, Result};
use crate::base::memory::bits::Bits;

/// The part of a layer that is the same in every layout.
#[derive(Debug)]
pub struct Store {
    pub bits: Bits,
    pub capacity: u64,
    pub items: u64,
}

pub trait Layers {
    /// The layers in stored order, by index from 0.
    fn store(&self, index: usize) -> Option<&Store>;
    fn store_mut(&mut self, index: usize) -> Option<&mut Store>;

    /// The bytes of all layers.
    fn extent(&self) -> u64 {
        stores(self).map(|store| store.bits.len() as u64).sum()
    }

    /// The layer that holds `offset`, and the offset within it.
    fn locate(&self, mut offset: u64) -> Option<(usize, usize)> {
        for (index, store) in stores(self).enumerate() {
            match offset.checked_sub(store.bits.len() as u64) {
                Some(beyond) => offset = beyond,
                None => return Some((index, offset as usize)),
            }
        }
        None
    }

    /// The bytes of the chunk that starts at `offset`, with their layer. A filter that is being loaded lacks its
    /// last `missing` bytes.
    fn chunk_at(&self, offset: u64, missing: u64) -> Option<(&[u8], &Store)> {
        let left = (self.extent() - missing).checked_sub(offset).filter(|&left| left > 0)?;
        let (index, start) = self.locate(offset)?;
        let rest = &self.store(index)?.bits.bytes()[start..];
        Some((&rest[..rest.len().min(CHUNK_BYTES).min(left as usize)], self.store(index)?))
    }

    /// Allocates the layers that were planned.
    fn allocate_layers(&mut self) -> Result<()> {
        let mut index = 0;
        while let Some(store) = self.store_mut(index) {
            store.bits.allocate()?;
            index += 1;
        }
        Ok(())
    }

    /// Copies the bytes and counts of a filter with the same layers.
    fn copy_layers(&mut self, source: &dyn Layers) {
        for (index, theirs) in stores(source).enumerate() {
            if let Some(ours) = self.store_mut(index) {
                ours.bits.bytes_mut().copy_from_slice(theirs.bits.bytes());
                ours.items = theirs.items;
            }
        }
    }
}

pub fn stores<L: Layers + ?Sized>(layers: &L) -> impl Iterator<Item = &Store> {
    (0..).map_while(|index| layers.store(index))
}

/// Feeds `digest` with the bytes of the layers, and with how many of them are still missing.
pub fn digest(layers: &dyn Layers, missing: u64, mut digest: impl FnMut(&[u8])) {
    digest(&missing.to_le_bytes());
    stores(layers).for_each(|store| digest(&xxhash_rust::xxh3::xxh3_128(store.bits.bytes()).to_le_bytes()));
}

/// The bytes of a chunk, which must lie within the filter. They may span layers.
pub struct Arrival<'a> {
    pub start: u64,
    pub bytes: &'a [u8],
    /// The cursor of the last chunk that was loaded.
    pub last_cursor: u64,
    /// Whether a whole filter, whose bytes are the first argument, already has what a part of the chunk holds.
    pub has: fn(&[u8], &[u8]) -> bool,
}

impl Arrival<'_> {
    /// Takes the chunk into a filter that lacks its last `missing` bytes, and says whether that changed it. Chunks
    /// must come in order, but may be repeated. `count` is given each new part with its layer.
    pub fn load(
        self,
        layers: &mut dyn Layers,
        missing: &mut u64,
        mut count: impl FnMut(&mut Store, &[u8]),
    ) -> Result<bool> {
        let loaded = layers.extent() - *missing;
        let known = loaded.checked_sub(self.start).ok_or(Error::ChunkSkipped { cursor: self.last_cursor })?;
        // A whole filter only compares the chunk, and one that is being loaded skips the bytes that it has.
        let (is_whole, known) = (*missing == 0, self.bytes.len().min(known as usize));
        let (offset, mut rest) =
            if is_whole { (self.start, self.bytes) } else { (loaded, &self.bytes[known..]) };
        let (changed, (mut index, mut at)) =
            (!is_whole && !rest.is_empty(), layers.locate(offset).ok_or(Error::ChunkOutside)?);
        while let Some(store) = layers.store_mut(index).filter(|_| !rest.is_empty()) {
            let (part, later) = rest.split_at(rest.len().min(store.bits.len() - at));
            let ours = &mut store.bits.bytes_mut()[at..][..part.len()];
            if !is_whole {
                ours.copy_from_slice(part);
                count(store, part);
                *missing -= part.len() as u64;
            } else if !(self.has)(ours, part) {
                return Err(Error::NotLoading);
            }
            (rest, index, at) = (later, index + 1, 0);
        }
        Ok(changed)
    }
}
