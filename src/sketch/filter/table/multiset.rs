//! Adding, counting and deleting items in a table.
//!
//! - An item goes into the oldest layer that has room, so steady churn does not lengthen the chain.
//! - It is deleted from the newest layer that has its number. That entry may be another item's. But
//!   two items that share a number in one layer share one in every older layer too, so the deleted
//!   item's own entry then stands for the other. Any other order would lose items.

use super::layer::{Cell, Extra, TableLayer};
use super::repeats::Repeats;
use super::shard::{MOST_ENTRIES, Spot};
use super::{Spots, Table, admit, chunks};
use crate::base::cpu::Kernel;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::hash::Hash;
use crate::sketch::filter::batch::AddMode;
use crate::sketch::filter::pending::Pending;

/// A line holds only about 11 of a distinct filter's long numbers. An empty slot then costs nearly as much as a place
/// in the overflow, so the shards are filled further before they grow.
const MOST_DISTINCT_LOAD: u64 = 115;

#[derive(Debug)]
pub struct Multiset {
    pub table: Table<Repeats>,
    /// Adds less deletions.
    items: u64,
    /// The load at which a shard grows.
    most_load: u64,
}

impl Multiset {
    pub fn new(table: Table<Repeats>, is_distinct: bool) -> Self {
        Self { table, items: 0, most_load: if is_distinct { MOST_DISTINCT_LOAD } else { 100 } }
    }

    pub fn items(&self) -> u64 {
        self.items
    }

    #[inline(always)]
    fn contains_hashed(&self, kernel: Kernel, hash: Hash) -> bool {
        for layer in self.table.layers.iter().rev() {
            let (index, spot) = layer.spot(hash);
            if layer.cell(index).shard.contains(kernel, spot) {
                return true;
            }
        }
        false
    }

    pub fn contains_one(&self, item: &[u8]) -> bool {
        Kernel::best().run(
            #[inline(always)]
            |kernel| self.contains_hashed(kernel, self.table.hash_one(item)),
        )
    }

    pub fn contains_batch(&self, items: &[&[u8]], found: &mut [bool]) {
        self.table.look_up(
            items,
            found,
            #[inline(always)]
            |kernel, cell, spot| cell.shard.contains(kernel, spot),
        );
    }

    /// How often the item's number is there, in all layers.
    pub fn count(&self, item: &[u8]) -> u64 {
        let hash = self.table.hash(item);
        let copies = |layer: &TableLayer<Repeats>| {
            let (index, number) = layer.locate(hash);
            let Cell { shard, extra } = layer.cell(index);
            u64::from(shard.find(Kernel::best(), shard.spot(number)).copies) + extra.count(number)
        };
        self.table.layers.iter().map(copies).fold(0, u64::saturating_add)
    }

    /// The layer that takes the next item. A full table that cannot grow gives its one layer, which still takes
    /// more copies of the items that it has.
    #[inline(always)]
    fn open_layer(&mut self, env: &dyn Env) -> Result<usize> {
        match self.table.layers.iter().position(|layer| layer.distinct < layer.limit) {
            Some(depth) => Ok(depth),
            None if !self.table.scaling => Ok(0),
            None => self.table.grow(env).map(|()| self.table.layers.len() - 1),
        }
    }

    #[inline(always)]
    fn add_at(
        &mut self,
        kernel: Kernel,
        depth: usize,
        index: usize,
        spot: Spot,
        env: &dyn Env,
    ) -> Result<()> {
        let layer = &self.table.layers[depth];
        let shard = &layer.cell(index).shard;
        let (mut spot, number) = (shard.refresh(spot), spot.number);
        let mut found = shard.find(kernel, spot);
        if found.copies == 0 && layer.distinct >= layer.limit || shard.entries >= MOST_ENTRIES {
            return Err(Error::Full);
        }
        if found.copies == Repeats::MOST_COPIES {
            self.table
                .edit(depth, index, |cell, held| cell.extra.add(number, |extra| admit(env, extra, held)))?;
        } else {
            // Once the shard has grown, the item is not refused: replicas would not repeat the growth.
            let grows = u64::from(shard.entries) * 100 >= shard.slots() * self.most_load;
            if grows {
                self.table.grow_shard(depth, index, env)?;
                let shard = &self.table.layers[depth].cell(index).shard;
                spot = shard.spot(number);
                found = shard.find(kernel, spot);
            }
            self.table.edit(
                depth,
                index,
                #[inline(always)]
                |cell, held| {
                    cell.shard.insert(
                        spot,
                        found,
                        |extra| if grows { Ok(()) } else { admit(env, extra, held) },
                    )
                },
            )?;
            self.table.layers[depth].distinct += u64::from(found.copies == 0);
        }
        self.items = self.items.saturating_add(1);
        Ok(())
    }

    /// Replicas never hear of an item that was refused, so a layer that was added for it has to go.
    #[cold]
    fn undo_growth(&mut self, layers_before: usize) {
        if self.table.layers.len() > layers_before {
            self.table.drop_empty_layers(|_| true);
        }
    }

    pub fn add_one(&mut self, item: &[u8], env: &dyn Env) -> Result<()> {
        let layers = self.table.layers.len();
        Kernel::best().run(
            #[inline(always)]
            |kernel| {
                let depth = self.open_layer(env)?;
                let (index, spot) = self.table.layers[depth].spot(self.table.hash_one(item));
                self.table.layers[depth].cell(index).shard.prefetch_for_write(spot);
                self.add_at(kernel, depth, index, spot, env).inspect_err(|_| self.undo_growth(layers))
            },
        )
    }

    /// Adds the items in order, and sets `added` for those that went in. It stops at an error, and
    /// returns it with the item's index, unless the mode lets it pass over a full filter's refusal.
    pub fn add_batch(
        &mut self,
        items: &[&[u8]],
        added: &mut [bool],
        mode: AddMode,
        env: &dyn Env,
    ) -> Option<(usize, Error)> {
        let layers = self.table.layers.len();
        Kernel::best().run(
            #[inline(always)]
            |kernel| {
                let (hashes, mut spots, mut done) = (self.table.hashes(items), Spots::new(), 0);
                while done < items.len() {
                    // Checked first, so that no layer is added for an item that is then left out.
                    if mode.only_absent && self.contains_hashed(kernel, hashes[done]) {
                        done += 1;
                        continue;
                    }
                    let depth = match self.open_layer(env) {
                        Ok(depth) => depth,
                        Err(error) => return Some((done, error)),
                    };
                    let layer = &self.table.layers[depth];
                    let room =
                        layer.limit.saturating_sub(layer.distinct).max(1).min((items.len() - done) as u64);
                    Table::prefetch::<true>(layer, &hashes[done..], Pending::all(room as usize), &mut spots);
                    for &(index, spot) in &spots {
                        if !(mode.only_absent && self.contains_hashed(kernel, hashes[done])) {
                            match self.add_at(kernel, depth, index, spot, env) {
                                Ok(()) => added[done] = true,
                                Err(Error::Full) if mode.past_full => {}
                                Err(error) => {
                                    self.undo_growth(layers);
                                    return Some((done, error));
                                }
                            }
                        }
                        done += 1;
                    }
                }
                None
            },
        )
    }

    /// Takes one copy of a number out of a layer, and says whether there was one.
    #[inline(always)]
    fn delete_at(&mut self, kernel: Kernel, depth: usize, index: usize, spot: Spot) -> bool {
        let (layer, range) = (&self.table.layers[depth], self.table.layers[depth].range);
        let shard = &layer.cell(index).shard;
        let (spot, number) = (shard.refresh(spot), spot.number);
        let found = shard.find(kernel, spot);
        if found.copies == 0 {
            return false;
        }
        self.table.edit(
            depth,
            index,
            #[inline(always)]
            |Cell { shard, extra }, _| {
                if found.copies < Repeats::MOST_COPIES || !extra.remove(number) {
                    shard.remove(spot, found);
                    shard.shrink(range);
                }
            },
        );
        self.table.layers[depth].distinct -= u64::from(found.copies == 1);
        self.items = self.items.saturating_sub(1);
        true
    }

    /// An empty layer stays while the one before is nearly full. Otherwise adds and deletions would make and
    /// drop it over and over.
    #[inline(always)]
    fn drop_needless_layers(&mut self) {
        self.table.drop_empty_layers(|before| before.distinct <= before.limit - before.limit / 8);
    }

    pub fn delete_one(&mut self, item: &[u8]) -> bool {
        Kernel::best().run(
            #[inline(always)]
            |kernel| {
                let hash = self.table.hash_one(item);
                for depth in (0..self.table.layers.len()).rev() {
                    let (index, spot) = self.table.layers[depth].spot(hash);
                    self.table.layers[depth].cell(index).shard.prefetch_for_write(spot);
                    if self.delete_at(kernel, depth, index, spot) {
                        self.drop_needless_layers();
                        return true;
                    }
                }
                false
            },
        )
    }

    /// Goes through the layers with the whole batch. Each item meets a layer as it would one at a
    /// time, because only the items before it have changed that layer.
    pub fn delete_batch(&mut self, items: &[&[u8]], deleted: &mut [bool]) {
        Kernel::best().run(
            #[inline(always)]
            |kernel| {
                let (hashes, mut spots) = (self.table.hashes(items), Spots::new());
                let mut pending = Pending::all(items.len());
                for depth in (0..self.table.layers.len()).rev() {
                    let layer = &self.table.layers[depth];
                    Table::prefetch::<true>(layer, &hashes, pending, &mut spots);
                    let mut spots = spots.iter();
                    pending = pending.filter(
                        #[inline(always)]
                        |_| {
                            spots
                                .next()
                                .is_some_and(|&(index, spot)| !self.delete_at(kernel, depth, index, spot))
                        },
                    );
                }
                Pending::all(items.len()).without(pending).for_each(|item| deleted[item] = true);
                if pending.len() < items.len() {
                    self.drop_needless_layers();
                }
            },
        );
    }

    /// Shards shrink by themselves, so this only has empty layers to drop. Says whether there were any.
    pub fn compact(&mut self) -> bool {
        let before = self.table.layers.len();
        self.table.drop_empty_layers(|_| true);
        self.table.layers.len() < before
    }

    pub fn clear(&mut self) {
        self.table.clear();
        self.items = 0;
    }

    pub fn load_chunk(&mut self, cursor: u64, data: &[u8], env: &dyn Env) -> Result<bool> {
        let Some(cells) = self.table.take_chunk(cursor, data, env, chunks::check_fill)? else {
            return Ok(false);
        };
        for (depth, index, distinct, cell) in cells {
            self.items = self.items.saturating_add(u64::from(cell.shard.entries) + cell.extra.total());
            self.table.edit(depth, index, |empty, _| *empty = cell);
            self.table.layers[depth].distinct += distinct;
        }
        Ok(true)
    }
}
