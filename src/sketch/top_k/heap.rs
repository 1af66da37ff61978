//! The list of a top-k sketch: a heap with the lowest count in slot 0, and an index of its items.
//!
//! Entries only ever sink, by RedisBloom's rules, because clients see which item is pushed off.

use hashbrown::HashTable;

use crate::base::error::{Error, Result};
use crate::base::memory::block::Mover;
use crate::base::memory::boxed;
use crate::base::memory::cost::Cost;

/// What a slot of the heap holds.
pub struct Slot<'a> {
    pub item: Option<&'a [u8]>,
    pub fingerprint: u32,
    pub count: u32,
}

/// An entry stays where it is while its rank moves through the heap.
#[derive(Debug)]
struct Entry {
    item: Option<Box<[u8]>>,
    fingerprint: u32,
    slot: u32,
}

#[derive(Clone, Copy, Debug)]
struct Rank {
    count: u32,
    entry: u32,
}

#[derive(Debug)]
pub struct Heap {
    ranks: Box<[Rank]>,
    entries: Box<[Entry]>,
    /// The entries that have an item, by fingerprint.
    index: HashTable<u32>,
    item_bytes: u64,
}

#[inline(always)]
fn spread(fingerprint: u32) -> u64 {
    u64::from(fingerprint) << 32 | u64::from(fingerprint)
}

impl Heap {
    /// Without the items. The index takes up to 25 bytes for each.
    pub fn cost(k: u32) -> Cost {
        Cost::of_bytes(u64::from(k) * (size_of::<Rank>() + size_of::<Entry>() + 25) as u64)
    }

    pub fn new(k: u32) -> Result<Self> {
        let (mut ranks, mut entries, mut index) =
            (boxed::room_for(k as usize)?, boxed::room_for(k as usize)?, HashTable::new());
        ranks.extend((0..k).map(|entry| Rank { count: 0, entry }));
        entries.extend((0..k).map(|slot| Entry { item: None, fingerprint: 0, slot }));
        // At most half full, the table reuses its room and never grows.
        index
            .try_reserve(2 * k as usize + 2, |_| 0)
            .or(Err(Error::AllocationFailed { needed: Self::cost(k).bytes }))?;
        Ok(Self { ranks: ranks.into(), entries: entries.into(), index, item_bytes: 0 })
    }

    pub fn len(&self) -> usize {
        self.ranks.len()
    }

    pub fn bytes(&self) -> u64 {
        (size_of_val(&*self.ranks) + size_of_val(&*self.entries) + self.index.allocation_size()) as u64
            + self.item_bytes
    }

    #[inline(always)]
    pub fn least(&self) -> u32 {
        self.ranks[0].count
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot<'_>> {
        self.ranks.iter().map(|rank| {
            let Entry { item, fingerprint, .. } = &self.entries[rank.entry as usize];
            Slot { item: item.as_deref(), fingerprint: *fingerprint, count: rank.count }
        })
    }

    /// The slot of an item. A list from RedisBloom 2.0 can have it in several, of which the last counts.
    #[inline(always)]
    pub fn find(&self, item: &[u8], fingerprint: u32) -> Option<usize> {
        let entries = self.index.iter_hash(spread(fingerprint)).map(|&entry| &self.entries[entry as usize]);
        entries
            .filter(|it| it.fingerprint == fingerprint && it.item.as_deref() == Some(item))
            .map(|it| it.slot as usize)
            .max()
    }

    /// Fills a slot, and returns the item that it had. Nothing moves.
    pub fn put(
        &mut self,
        slot: usize,
        item: Option<Box<[u8]>>,
        fingerprint: u32,
        count: u32,
    ) -> Option<Box<[u8]>> {
        let id = self.ranks[slot].entry;
        let old =
            std::mem::replace(&mut self.entries[id as usize], Entry { item, fingerprint, slot: slot as u32 });
        if let Some(item) = &old.item {
            self.item_bytes -= item.len() as u64;
            let _ = self
                .index
                .find_entry(spread(old.fingerprint), |&other| other == id)
                .map(|found| found.remove());
        }
        if let Some(item) = &self.entries[id as usize].item {
            self.item_bytes += item.len() as u64;
            self.index.insert_unique(spread(fingerprint), id, |&other| {
                spread(self.entries[other as usize].fingerprint)
            });
        }
        self.ranks[slot].count = count;
        old.item
    }

    /// Gives an item its count. If it is not listed, it takes the place of the lowest, which is returned.
    #[inline(always)]
    pub fn offer(&mut self, item: &[u8], fingerprint: u32, count: u32) -> Option<Box<[u8]>> {
        let slot = self.find(item, fingerprint);
        let pushed_off =
            if slot.is_none() { self.put(0, Some(item.into()), fingerprint, count) } else { None };
        self.sink(slot.unwrap_or(0), count);
        pushed_off
    }

    /// Only the first step goes past an equal count.
    #[inline(always)]
    fn sink(&mut self, mut slot: usize, count: u32) {
        let (sinking, mut bound) = (Rank { count, ..self.ranks[slot] }, u64::from(count) + 1);
        while let Some(left) = self.ranks.get(2 * slot + 1) {
            let child = 2 * slot
                + 1
                + usize::from(self.ranks.get(2 * slot + 2).is_some_and(|right| right.count < left.count));
            if u64::from(self.ranks[child].count) >= bound {
                break;
            }
            self.place(slot, self.ranks[child]);
            (slot, bound) = (child, count.into());
        }
        self.place(slot, sinking);
    }

    #[inline(always)]
    fn place(&mut self, slot: usize, rank: Rank) {
        (self.ranks[slot], self.entries[rank.entry as usize].slot) = (rank, slot as u32);
    }

    /// A long list takes several calls. The mover remembers the entry to go on from.
    pub fn defragment(&mut self, mover: &mut impl Mover) {
        self.ranks = mover.shift(std::mem::take(&mut self.ranks));
        self.entries = mover.shift(std::mem::take(&mut self.entries));
        for (index, entry) in self.entries.iter_mut().enumerate().skip(mover.resume_at()) {
            entry.item = entry.item.take().map(|item| mover.shift(item));
            if index % 256 == 255 && mover.pause_at(index + 1) {
                return;
            }
        }
    }
}
