//! Looking a batch up in a table, and the passes that its writes share.
//!
//! Each pass is a short loop, so that the CPU works on several items at once. The few writes that need the overflow
//! or a rebuild are set aside, and take the general path afterwards.

use arrayvec::ArrayVec;

use super::Table;
use super::layer::{Cell, Extra, TableLayer};
use super::shard::Spot;
use crate::base::cpu::Kernel;
use crate::base::hash::Hash;
use crate::sketch::filter::pending::{BATCH, Pending};

/// Where an item of a batch belongs in one layer.
#[derive(Clone, Copy)]
pub struct Place {
    item: u32,
    shard: u32,
    pub spot: Spot,
}

impl Place {
    /// The item's position in its batch.
    #[inline(always)]
    pub fn item(&self) -> usize {
        self.item as usize
    }

    #[inline(always)]
    pub fn shard(&self) -> usize {
        self.shard as usize
    }
}

pub type Places = ArrayVec<Place, BATCH>;

/// Tells whether a cell has the item of a spot. It should be `#[inline(always)]`.
pub trait Lookup<X>: Copy + Fn(Kernel, &Cell<X>, Spot) -> bool {}

impl<X, F: Copy + Fn(Kernel, &Cell<X>, Spot) -> bool> Lookup<X> for F {}

impl<X: Extra> TableLayer<X> {
    /// Finds where the pending items belong, and starts to fetch those lines.
    #[inline(always)]
    pub fn place(&self, hashes: &[Hash], pending: Pending, places: &mut Places) {
        places.clear();
        pending.for_each(
            #[inline(always)]
            |item| {
                let (shard, number) = self.locate(hashes[item]);
                self.prefetch_cell(shard);
                places.push(Place { item: item as u32, shard: shard as u32, spot: Spot::unplaced(number) });
            },
        );
        for place in places {
            let shard = &self.cell(place.shard()).shard;
            place.spot = shard.spot(place.spot.number);
            shard.prefetch(place.spot);
        }
    }

    /// Those of the pending items that the layer lacks.
    #[inline(always)]
    pub fn lacking(
        &self,
        kernel: Kernel,
        hashes: &[Hash],
        pending: Pending,
        lookup: impl Lookup<X>,
    ) -> Pending {
        if self.is_small() {
            return pending.filter(
                #[inline(always)]
                |item| {
                    let (index, spot) = self.spot(hashes[item]);
                    !lookup(kernel, self.cell(index), spot)
                },
            );
        }
        let mut places = Places::new();
        self.place(hashes, pending, &mut places);
        let mut places = places.iter();
        pending.filter(
            #[inline(always)]
            |_| {
                let Some(place) = places.next() else { return false };
                !lookup(kernel, self.cell(place.shard()), place.spot)
            },
        )
    }

    /// Gives `write` the places in order. It may decline one, but must then decline all later ones of the same number,
    /// and it must not rebuild a shard. Returns the indexes of those that it declined.
    #[inline(always)]
    pub fn write_open_lines(
        &mut self,
        places: &[Place],
        mut write: impl FnMut(&mut Cell<X>, &Place) -> bool,
    ) -> Pending {
        let mut declined = [false; BATCH];
        for (place, declined) in places.iter().zip(&mut declined) {
            *declined = !write(self.cell_mut(place.shard()), place);
        }
        let left = Pending::of(&declined);
        if !self.is_small() {
            left.for_each(
                #[inline(always)]
                |at| self.cell(places[at].shard()).shard.prefetch_overflow(places[at].spot),
            );
        }
        left
    }
}

impl<X: Extra> Table<X> {
    /// Sets `found` for each item that some layer holds.
    #[inline(always)]
    pub fn look_up(&self, items: &[&[u8]], found: &mut [bool], lookup: impl Lookup<X>) {
        Kernel::best().run(
            #[inline(always)]
            |kernel| {
                if let ([item], [found]) = (items, &mut *found) {
                    return *found = self.holds(kernel, self.hash_one(item), lookup);
                }
                let (hashes, all) = (self.hashes(items), Pending::all(items.len()));
                // A short batch has too few cache misses in one layer to keep memory busy.
                if items.len() <= 32 {
                    for layer in self.layers.iter().rev().skip(1).take_while(|layer| !layer.is_small()) {
                        layer.place(&hashes, all, &mut Places::new());
                    }
                }
                let mut pending = all;
                for layer in self.layers.iter().rev() {
                    pending = layer.lacking(kernel, &hashes, pending, lookup);
                }
                all.without(pending).for_each(|item| found[item] = true);
            },
        );
    }

    #[inline(always)]
    pub fn holds(&self, kernel: Kernel, hash: Hash, lookup: impl Lookup<X>) -> bool {
        for layer in self.layers.iter().rev() {
            let (index, spot) = layer.spot(hash);
            if lookup(kernel, layer.cell(index), spot) {
                return true;
            }
        }
        false
    }
}
