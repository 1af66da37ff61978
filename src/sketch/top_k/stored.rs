//! The RDB type `TopK-TYPE`: `k`, the width and the depth as unsigned values, the decay as a double, the
//! cells and the slots as one string each, and then each slot's item as a string that ends in a zero byte.
//!
//! A slot is six little-endian 32-bit words: the fingerprint, the item's length, two where RedisBloom has
//! an address, the count, and padding. RedisBloom ignores the padding, so the first slot's holds our
//! counter of draws.

use super::decay::Decay;
use super::heap::Heap;
use super::{CELL_BYTES, TopK};
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::block::{Block, Mover};
use crate::base::memory::cost::Cost;
use crate::sketch::grid::{Grid, Size};
use crate::sketch::stored::{RdbReader, RdbType, RdbWriter, Stored, overhead};

const SLOT_BYTES: usize = 24;

impl TopK {
    fn slot_bytes(&self) -> Vec<u8> {
        let mut draws = self.decay.draws;
        let mut bytes = Vec::with_capacity(self.heap.len() * SLOT_BYTES);
        for slot in self.heap.slots() {
            let words = [
                slot.fingerprint,
                slot.item.map_or(0, <[u8]>::len) as u32,
                0,
                0,
                slot.count,
                std::mem::take(&mut draws),
            ];
            bytes.extend_from_slice(words.map(u32::to_le_bytes).as_flattened());
        }
        bytes
    }
}

impl Stored for TopK {
    const NOUN: &'static str = "top-k list";
    const RDB_TYPES: &'static [RdbType] = &[RdbType { name: c"TopK-TYPE", encoding: 0 }];

    fn save(&self, out: &mut dyn RdbWriter) {
        [self.heap.len() as u64, self.grid.size.width, self.grid.size.depth]
            .into_iter()
            .for_each(|field| out.unsigned(field));
        out.double(self.decay.base);
        out.bytes(self.grid.bytes());
        out.bytes(&self.slot_bytes());
        self.heap.slots().for_each(|slot| out.bytes(&[slot.item.unwrap_or_default(), &[0]].concat()));
    }

    fn load(rdb_type: RdbType, encoding: u64, input: &mut dyn RdbReader, env: &dyn Env) -> Result<Self> {
        rdb_type.check_encoding(encoding)?;
        let k = input
            .unsigned()?
            .try_into()
            .ok()
            .filter(|&k: &u32| k > 0)
            .ok_or(Error::Damaged("k is out of range"))?;
        let size = Size { width: input.unsigned()?, depth: input.unsigned()? };
        let decay = Some(input.double()?)
            .filter(|&it| it > 0.0 && it <= 1.0)
            .ok_or(Error::Damaged("the decay is out of range"))?;
        env::admit(env, Cost::of_block(size.bytes(CELL_BYTES).unwrap_or(0) as u64) + Heap::cost(k), 0)?;
        let (grid, slots) = (Grid::adopt(size, CELL_BYTES, input.bytes()?)?, input.bytes()?);
        if slots.len() != k as usize * SLOT_BYTES {
            return Err(Error::Damaged("the slots do not fit k"));
        }
        let words = |slot: &[u8; SLOT_BYTES]| bytemuck::cast::<_, [u32; 6]>(*slot).map(u32::from_le);
        let (slots, mut heap) = (slots.as_chunks().0, Heap::new(k)?);
        for (slot, [fingerprint, .., count, _]) in slots.iter().map(words).enumerate() {
            // The stated length is not used, because RedisBloom cuts an item at its first zero byte.
            let text = input.bytes()?;
            let item = text.strip_suffix(&[0]).ok_or(Error::Damaged("an item has no end"))?;
            heap.put(slot, (!item.is_empty() || fingerprint != 0).then(|| item.into()), fingerprint, count);
        }
        Ok(Self { grid, heap, decay: Decay::new(decay, words(&slots[0])[5]) })
    }

    fn duplicate(&self, env: &dyn Env) -> Result<Self> {
        let grid = self.grid.duplicate(Cost::of_bytes(self.heap.bytes()), env)?;
        let mut heap = Heap::new(self.heap.len() as u32)?;
        for (index, slot) in self.heap.slots().enumerate() {
            heap.put(index, slot.item.map(Box::from), slot.fingerprint, slot.count);
        }
        Ok(Self { grid, heap, decay: self.decay })
    }

    fn size(&self) -> u64 {
        overhead::<Self>().bytes + self.grid.bytes().len() as u64 + self.heap.bytes()
    }

    fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        [self.grid.block()].into_iter()
    }

    fn digest(&self, mut digest: impl FnMut(&[u8])) {
        digest(&self.decay.base.to_le_bytes());
        digest(&self.slot_bytes());
        digest(&self.heap.slots().filter_map(|slot| slot.item).collect::<Vec<_>>().concat());
        self.grid.digest(digest);
    }

    fn defragment(&mut self, mover: &mut impl Mover) {
        self.grid.defragment(mover);
        self.heap.defragment(mover);
    }

    fn has_many_blocks(&self) -> bool {
        true
    }
}
