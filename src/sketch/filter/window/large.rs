//! The entries of a window that needs more than one shard: a table, and its live entries by slice.

use super::cell::{Span, TAGS};
use crate::base::cpu::Kernel;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::hash::Hash;
use crate::base::memory::cost::Cost;
use crate::sketch::filter::batch::{Hashes, Outcome};
use crate::sketch::filter::pending::Pending;
use crate::sketch::filter::slices::{SLICES, first_live};
use crate::sketch::filter::table::batch::Places;
use crate::sketch::filter::table::chunks::{self, Taken};
use crate::sketch::filter::table::layer::{Cell, TableLayer};
use crate::sketch::filter::table::shard::Spot;
use crate::sketch::filter::table::{Design, Table};

/// The live entries of a layer, by tag. The counts of expired slices are 0.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    by_tag: [u64; TAGS as usize],
    total: u64,
}

impl Tally {
    fn of(&self, slice: u64) -> u64 {
        self.by_tag[(slice % TAGS) as usize]
    }

    #[inline(always)]
    fn add(&mut self, slice: u64, entries: u64) {
        self.by_tag[(slice % TAGS) as usize] += entries;
        self.total += entries;
    }

    #[inline(always)]
    fn take(&mut self, slice: u64, entries: u64) {
        self.by_tag[(slice % TAGS) as usize] -= entries;
        self.total -= entries;
    }
}

#[derive(Debug)]
pub struct Large {
    pub table: Table<Span>,
    /// One for each layer.
    tallies: Vec<Tally>,
    /// The shards below this number may have expired entries.
    unswept: usize,
    /// Up to this size the table is within what its creation was admitted for.
    reserved: u64,
}

/// The surroundings of a table. Within its reservation it does not have to find room under
/// `maxmemory` again, since a cache is always full and would refuse a steady flow.
struct Reserved<'a>(&'a dyn Env, u64);

impl Env for Reserved<'_> {
    fn now(&self) -> u64 {
        self.0.now()
    }

    fn admit(&self, extra: Cost, held: u64) -> Result<()> {
        self.0.admit(if held <= self.1 { Cost { charged: 0, ..extra } } else { extra }, held)
    }

    fn is_replay(&self) -> bool {
        self.0.is_replay()
    }
}

impl Large {
    pub fn allocate(design: Design, env: &dyn Env) -> Result<Box<Self>> {
        let reserved = (design.first.cost::<Span>().bytes + design.first.full_bytes()) / 8 * 9;
        let table = Table::allocate(design, 0, &Reserved(env, reserved))?;
        Ok(Box::new(Self { table, tallies: vec![Tally::default()], unswept: 0, reserved }))
    }

    pub fn bytes(&self) -> u64 {
        (size_of::<Self>() + self.table.layers.len() * size_of::<Tally>()) as u64 + self.table.bytes()
    }

    /// The entries of each layer that are live in `slice`, in a window that has reached `latest`.
    pub fn live(&self, latest: u64, slice: u64) -> impl Iterator<Item = u64> {
        let slices = first_live(slice.max(latest))..=latest;
        self.tallies.iter().map(move |tally| slices.clone().map(|slice| tally.of(slice)).sum())
    }

    /// Moves on from the slice `from` to a later one.
    pub fn advance(&mut self, from: u64, to: u64) {
        for slice in first_live(from)..first_live(to).min(from + 1) {
            for tally in &mut self.tallies {
                if tally.of(slice) > 0 {
                    tally.take(slice, tally.of(slice));
                    self.unswept = self.table.shards();
                }
            }
        }
    }

    /// The slice in which the oldest live entries expire.
    pub fn next_expiry(&self, latest: u64) -> Option<u64> {
        let used = |slice: &u64| self.tallies.iter().any(|tally| tally.of(*slice) > 0);
        (first_live(latest)..=latest).find(used).map(|slice| slice + SLICES + 1)
    }

    pub fn is_swept(&self) -> bool {
        self.unswept == 0
    }

    /// Sweeps the next shard that has expired entries, or looks at a few that have none.
    pub fn sweep_some(&mut self, slice: u64) {
        for _ in 0..256 {
            let Some(next) = self.unswept.checked_sub(1) else { break };
            self.unswept = next;
            let Some((depth, index)) = self.table.place(next as u64) else { continue };
            if self.table.layers[depth].cell(index).has_expired_entries(slice) {
                let range = self.table.layers[depth].range;
                // If no memory can be had for it, the shard is swept by a later write.
                let _ = self.edit(depth, index, |cell, _| cell.sweep(range, slice));
                break;
            }
        }
        self.drop_empty_layers();
    }

    pub fn drop_empty_layers(&mut self) {
        self.table.drop_empty_layers(|_| true);
        self.tallies.truncate(self.table.layers.len());
    }

    /// As [`Table::edit`], and keeps the layer's count of entries, live or not.
    #[inline(always)]
    fn edit<R>(&mut self, depth: usize, index: usize, change: impl FnOnce(&mut Cell<Span>, u64) -> R) -> R {
        let entries = |table: &Table<Span>| u64::from(table.layers[depth].cell(index).shard.entries);
        let before = entries(&self.table);
        let result = self.table.edit(depth, index, change);
        self.table.layers[depth].distinct = self.table.layers[depth].distinct + entries(&self.table) - before;
        result
    }

    /// Gives a new table the contents of a whole one of the same design.
    pub fn copy_from(&mut self, other: &Self, env: &dyn Env) -> Result<()> {
        (self.tallies, self.unswept) = (other.tallies.clone(), other.unswept);
        self.table.copy_from(&other.table, env)
    }

    /// Puts a cell in the place of another, and counts those of its entries that are live in `slice`.
    pub fn set_cell(&mut self, depth: usize, index: usize, cell: Cell<Span>, slice: u64) {
        self.tallies.resize(self.table.layers.len(), Tally::default());
        self.table.layers[depth]
            .cell(index)
            .live(slice)
            .for_each(|entry| self.tallies[depth].take(entry.1, 1));
        cell.live(slice).for_each(|entry| self.tallies[depth].add(entry.1, 1));
        self.unswept =
            self.unswept.max(if cell.has_expired_entries(slice) { self.table.shards() } else { 0 });
        self.edit(depth, index, |old, _| *old = cell);
    }

    /// Takes a chunk in. Its entries may be newer than the header, which moves `slice` on, but not past
    /// `last_slice`.
    pub fn load_chunk(
        &mut self,
        cursor: u64,
        data: &[u8],
        slice: &mut u64,
        last_slice: u64,
        env: &dyn Env,
    ) -> Result<bool> {
        let check = |layers: &[TableLayer<Span>], cells: &[Taken<Span>]| {
            let newest = cells.iter().map(|(.., cell)| cell.extra.newest()).fold(*slice, u64::max);
            if newest > last_slice {
                return Err(Error::Damaged("the time of an entry of the window is out of range"));
            }
            // Only live entries count towards the limit. Any number of expired ones may wait for a sweep.
            let live = |depth: usize| {
                let tally = self.tallies.get(depth).copied().unwrap_or_default();
                let brought =
                    cells.iter().filter(|cell| cell.0 == depth).flat_map(|cell| cell.3.live(newest));
                (first_live(newest)..=*slice).map(|slice| tally.of(slice)).sum::<u64>()
                    + brought.count() as u64
            };
            let fits = |depth: usize| {
                let most = 2 * layers[depth].most_loaded();
                chunks::distinct_with(layers, cells, depth) <= most || live(depth) <= most
            };
            if (0..layers.len()).all(fits) { Ok(()) } else { Err(chunks::OVERFULL) }
        };
        let Some(cells) = self.table.take_chunk(cursor, data, env, check)? else { return Ok(false) };
        self.tallies.resize(self.table.layers.len(), Tally::default());
        for (depth, index, _, cell) in cells {
            if cell.extra.newest() > *slice {
                self.advance(std::mem::replace(slice, cell.extra.newest()), cell.extra.newest());
            }
            self.set_cell(depth, index, cell, *slice);
        }
        Ok(true)
    }

    /// Adds a batch in `slice`, and sets `new` for the items that were absent.
    pub fn add(&mut self, items: &[&[u8]], new: &mut [bool], slice: u64, env: &dyn Env) -> Outcome {
        let env = Reserved(env, self.reserved);
        Kernel::best().run(
            #[inline(always)]
            |kernel| {
                let (mut hashes, mut places, mut added) = (Hashes::new(), Places::new(), Outcome::default());
                match items {
                    [item] => hashes.push(self.table.hash_one(item)),
                    _ => hashes = self.table.hashes(items),
                }
                // The first layer comes last, so its places are kept.
                let mut left = Pending::all(items.len());
                for layer in self.table.layers.iter().rev() {
                    layer.place(&hashes, left, &mut places);
                }
                if let ([layer], [tally]) = (&mut *self.table.layers, &mut self.tallies[..])
                    && tally.total + items.len() as u64 <= layer.limit
                {
                    left = layer.write_open_lines(
                        &places,
                        #[inline(always)]
                        |cell, place| cell.put_quickly(kernel, place.spot, slice),
                    );
                    let quick = Pending::all(items.len()).without(left);
                    quick.for_each(|item| new[item] = true);
                    tally.add(slice, quick.len() as u64);
                    layer.distinct += quick.len() as u64;
                }
                while let Some(at) = left.pop() {
                    match self.add_one(
                        kernel,
                        hashes[at],
                        (places[at].shard(), places[at].spot),
                        slice,
                        &env,
                        &mut added.growths,
                    ) {
                        Ok(last) => {
                            (new[at], added.changed) = (last.is_none(), added.changed | (last != Some(slice)))
                        }
                        Err(error) => {
                            self.take_back(&hashes[at..], &mut new[at..], slice);
                            let changed = added.changed || new.contains(&true);
                            return Outcome { done: at, changed, error: Some(error), ..added };
                        }
                    }
                }
                Outcome { done: items.len(), changed: added.changed || new.contains(&true), ..added }
            },
        )
    }

    /// Undoes the adds that went ahead of an item which was then refused.
    #[cold]
    fn take_back(&mut self, hashes: &[Hash], new: &mut [bool], slice: u64) {
        for (&hash, new) in hashes.iter().zip(new).filter(|(_, new)| **new) {
            let (index, spot) = self.table.layers[0].spot(hash);
            let spot = spot.with_tag(slice % TAGS);
            self.edit(0, index, |Cell { shard, .. }, _| {
                shard.remove(Kernel::best(), spot, shard.find(Kernel::best(), spot))
            });
            self.tallies[0].take(slice, 1);
            *new = false;
        }
    }

    /// Returns the slice of the item's last add, if it was live. `first` is its spot in the first layer.
    /// Only live entries decide where it goes, so replicas agree however far they have swept.
    #[inline(always)]
    fn add_one(
        &mut self,
        kernel: Kernel,
        hash: Hash,
        first: (usize, Spot),
        slice: u64,
        env: &dyn Env,
        growths: &mut u32,
    ) -> Result<Option<u64>> {
        let is_live = |last: &u64| *last >= first_live(slice);
        let has_room = |(layer, tally): (&TableLayer<Span>, &Tally)| tally.total < layer.limit;
        let (mut latest, mut holder) = (None, None);
        let (depth, (index, spot)) =
            if self.tallies.len() == 1 && has_room((&self.table.layers[0], &self.tallies[0])) {
                (0, first)
            } else {
                // An item that is found in a full layer is not renewed there, but added to a layer with room.
                // In a burst, many new items match a full layer's entries by chance, and renewing those would
                // keep most of them from ever expiring.
                for (depth, (layer, tally)) in self.table.layers.iter().zip(&self.tallies).enumerate() {
                    let (index, spot) = layer.spot(hash);
                    let last = layer.cell(index).last_add(kernel, spot).filter(is_live);
                    latest = latest.max(last);
                    holder = holder.or((last.is_some() && has_room((layer, tally))).then_some(depth));
                }
                if latest == Some(slice) {
                    return Ok(latest);
                }
                let depth =
                    match holder.or_else(|| self.table.layers.iter().zip(&self.tallies).position(has_room)) {
                        Some(depth) => depth,
                        None => {
                            self.table.grow(env)?;
                            self.tallies.push(Tally::default());
                            *growths += 1;
                            self.tallies.len() - 1
                        }
                    };
                (depth, self.table.layers[depth].spot(hash))
            };
        let plan = self.table.layers[depth].plan();
        let last = self.edit(
            depth,
            index,
            #[inline(always)]
            |cell, held| {
                cell.put(kernel, spot, (plan.range, slice), held, env, |shard| {
                    Some(plan.next_lines(shard, depth))
                })
            },
        )?;
        let (last, tally) = (last.filter(is_live), &mut self.tallies[depth]);
        last.inspect(|&last| tally.take(last, 1));
        tally.add(slice, 1);
        Ok(latest.max(last))
    }
}
