//! Adding, counting and deleting items in a table.
//!
//! - An item goes into the oldest layer that has room, so steady churn does not lengthen the chain.
//! - It is deleted from the newest layer that has its number. That entry may be another item's. But
//!   two items that share a number in one layer share one in every older layer too, so the deleted
//!   item's own entry then stands for the other. Any other order would lose items.

use super::batch::{Lookup, Place, Places};
use super::layer::{Cell, Extra, TableLayer};
use super::repeats::Repeats;
use super::shard::{MOST_ENTRIES, Shard, Spot};
use super::{Table, admit, chunks};
use crate::base::cpu::Kernel;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::hash::Hash;
use crate::sketch::filter::batch::AddMode;
use crate::sketch::filter::pending::{BATCH, Pending};

/// A line holds only about 11 of a distinct filter's long numbers. An empty slot then costs nearly as much as a place
/// in the overflow, so the shards of its later layers are filled further before they grow.
const MOST_DISTINCT_LOAD: u64 = 115;

#[derive(Debug)]
pub struct Multiset {
    pub table: Table<Repeats>,
    /// Adds less deletions.
    items: u64,
    /// The load at which a shard of a later layer grows.
    later_load: u64,
}

/// A closure, because a function that is passed by its name is not compiled for the kernel that calls it.
#[inline(always)]
fn has_copy() -> impl Lookup<Repeats> {
    #[inline(always)]
    |kernel: Kernel, cell: &Cell<Repeats>, spot| cell.shard.contains(kernel, spot)
}

/// Whether the shard grows before it takes another number.
#[inline(always)]
fn is_due(shard: &Shard, most_load: u64) -> bool {
    u64::from(shard.entries) * 100 >= shard.slots() * most_load
}

impl Multiset {
    pub fn new(table: Table<Repeats>, is_distinct: bool) -> Self {
        Self { table, items: 0, later_load: if is_distinct { MOST_DISTINCT_LOAD } else { 100 } }
    }

    #[inline(always)]
    fn most_load(&self, depth: usize) -> u64 {
        if depth == 0 { 100 } else { self.later_load }
    }

    pub fn items(&self) -> u64 {
        self.items
    }

    pub fn contains_one(&self, item: &[u8]) -> bool {
        Kernel::best().run(
            #[inline(always)]
            |kernel| self.table.holds(kernel, self.table.hash_one(item), has_copy()),
        )
    }

    pub fn contains_batch(&self, items: &[&[u8]], found: &mut [bool]) {
        self.table.look_up(items, found, has_copy());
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

    /// Returns whether the item went in. With `only_absent` it does not if this layer has it.
    #[inline(always)]
    fn add_at(
        &mut self,
        kernel: Kernel,
        (depth, index, spot): (usize, usize, Spot),
        only_absent: bool,
        env: &dyn Env,
    ) -> Result<bool> {
        let layer = &self.table.layers[depth];
        let (shard, range) = (&layer.cell(index).shard, layer.range);
        let (mut spot, number) = (shard.refresh(spot), spot.number);
        let mut found = shard.find(kernel, spot);
        if only_absent && found.copies > 0 {
            return Ok(false);
        }
        if found.copies == 0 && layer.distinct >= layer.limit || shard.entries >= MOST_ENTRIES {
            return Err(Error::Full);
        }
        if found.copies == Repeats::MOST_COPIES {
            self.table.edit(depth, index, |cell, held| {
                cell.extra.add(number, range, |extra| admit(env, extra, held))
            })?;
        } else {
            // Once the shard has grown, the item is not refused: replicas would not repeat the growth.
            let grows = is_due(shard, self.most_load(depth));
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
                    cell.shard.insert(kernel, spot, found, |extra| {
                        if grows { Ok(()) } else { admit(env, extra, held) }
                    })
                },
            )?;
            self.table.layers[depth].distinct += u64::from(found.copies == 0);
        }
        self.items = self.items.saturating_add(1);
        Ok(true)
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
                self.add_at(kernel, (depth, index, spot), false, env)
                    .map(drop)
                    .inspect_err(|_| self.undo_growth(layers))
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
                let (hashes, mut done) = (self.table.hashes(items), 0);
                while done < items.len() {
                    // No layer is added for an item that is then left out.
                    let is_full = self.table.layers.iter().all(|layer| layer.distinct >= layer.limit);
                    if mode.only_absent && is_full && self.table.holds(kernel, hashes[done], has_copy()) {
                        done += 1;
                        continue;
                    }
                    let depth = match self.open_layer(env) {
                        Ok(depth) => depth,
                        Err(error) => return Some((done, error)),
                    };
                    let layer = &self.table.layers[depth];
                    let end = done
                        + layer.limit.saturating_sub(layer.distinct).max(1).min((items.len() - done) as u64)
                            as usize;
                    if let Err((at, error)) =
                        self.add_to_layer(kernel, depth, &hashes[done..end], &mut added[done..end], mode, env)
                    {
                        self.undo_growth(layers);
                        return Some((done + at, error));
                    }
                    done = end;
                }
                None
            },
        )
    }

    /// The layer has room for all of the items, or there is only one. The order of adds makes no difference to a
    /// layer, so those that meet a line with a free slot go first.
    #[inline(always)]
    fn add_to_layer(
        &mut self,
        kernel: Kernel,
        depth: usize,
        hashes: &[Hash],
        added: &mut [bool],
        mode: AddMode,
        env: &dyn Env,
    ) -> Result<(), (usize, Error)> {
        let (mut pending, mut places) = (Pending::all(hashes.len()), Places::new());
        for (_, other) in
            self.table.layers.iter().enumerate().filter(|&(other, _)| mode.only_absent && other != depth)
        {
            pending = other.lacking(kernel, hashes, pending, has_copy());
        }
        let (most_load, layer) = (self.most_load(depth), &mut self.table.layers[depth]);
        layer.place(hashes, pending, &mut places);
        let (has_room, mut inserted, mut new) = (layer.distinct < layer.limit, 0, 0);
        let mut left = layer.write_open_lines(
            &places,
            #[inline(always)]
            |Cell { shard, .. }, place| {
                if !has_room || is_due(shard, most_load) || shard.entries >= MOST_ENTRIES {
                    return false;
                }
                let Some(line) = shard.open_line(kernel, place.spot, 0) else { return false };
                match line.copies {
                    1.. if mode.only_absent => return true,
                    Repeats::MOST_COPIES.. => return false,
                    copies => (inserted, new) = (inserted + 1, new + u64::from(copies == 0)),
                }
                line.insert(0);
                added[place.item()] = true;
                true
            },
        );
        (layer.distinct, self.items) = (layer.distinct + new, self.items.saturating_add(inserted));
        left.for_each(
            #[inline(always)]
            |at| layer.cell(places[at].shard()).extra.prefetch(places[at].spot.number),
        );
        while let Some(at) = left.pop() {
            let place = places[at];
            // A shard must not grow on account of later items, which may yet be refused. They wait their turn.
            let shard = &self.table.layers[depth].cell(place.shard()).shard;
            if shard.entries > 0 && is_due(shard, most_load) {
                for (later, ahead) in places.iter().enumerate().skip(at) {
                    if ahead.shard() == place.shard() && self.take_back(depth, ahead, added) {
                        left.insert(later);
                    }
                }
            }
            match self.add_at(kernel, (depth, place.shard(), place.spot), mode.only_absent, env) {
                Ok(went_in) => added[place.item()] = went_in,
                Err(Error::Full) if mode.past_full => {}
                Err(error) => {
                    for ahead in &places[at..] {
                        self.take_back(depth, ahead, added);
                    }
                    return Err((place.item(), error));
                }
            }
        }
        Ok(())
    }

    /// Undoes the add of an item if it has gone ahead of its turn, and says whether it had.
    fn take_back(&mut self, depth: usize, place: &Place, added: &mut [bool]) -> bool {
        if !std::mem::take(&mut added[place.item()]) {
            return false;
        }
        let shard = &self.table.layers[depth].cell(place.shard()).shard;
        let spot = shard.refresh(place.spot);
        let found = shard.find(Kernel::best(), spot);
        // The shard keeps its lines, as it does on a replica that never had the item.
        self.table.edit(depth, place.shard(), |cell, _| cell.shard.remove(Kernel::best(), spot, found));
        self.table.layers[depth].distinct -= u64::from(found.copies == 1);
        self.items = self.items.saturating_sub(1);
        true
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
                if found.copies < Repeats::MOST_COPIES || !extra.remove(number, range) {
                    shard.remove(kernel, spot, found);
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
                let (hashes, mut places) = (self.table.hashes(items), Places::new());
                let (mut pending, mut missed) = (Pending::all(items.len()), [false; BATCH]);
                for depth in (0..self.table.layers.len()).rev() {
                    let (layer, mut removed) = (&mut self.table.layers[depth], 0);
                    layer.place(&hashes, pending, &mut places);
                    let left = layer.write_open_lines(
                        &places,
                        #[inline(always)]
                        |Cell { shard, .. }, place| {
                            let shrinks = shard.is_sparse_with(shard.entries.saturating_sub(1));
                            let Some(line) = shard.open_line(kernel, place.spot, 0) else { return false };
                            missed[place.item()] = line.copies == 0;
                            match line.copies {
                                0 => {}
                                1 if !shrinks => {
                                    line.remove();
                                    removed += 1;
                                }
                                _ => return false,
                            }
                            true
                        },
                    );
                    (layer.distinct, self.items) =
                        (layer.distinct - removed, self.items.saturating_sub(removed));
                    left.for_each(
                        #[inline(always)]
                        |at| {
                            missed[places[at].item()] =
                                !self.delete_at(kernel, depth, places[at].shard(), places[at].spot)
                        },
                    );
                    pending = Pending::of(&missed);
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

    /// Gives a new multiset the contents of a whole one of the same design.
    pub fn copy_from(&mut self, other: &Self, env: &dyn Env) -> Result<()> {
        self.items = other.items;
        self.table.copy_from(&other.table, env)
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
