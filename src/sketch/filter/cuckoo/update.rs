//! Adding, deleting and compacting. The order in which layers and slots are tried is part of the format.
//!
//! Only chunks and [`Cuckoo::clear`] change a half-loaded filter.

use super::Cursors;
use super::layer::{CuckooLayer, Entry};
use super::{Cuckoo, MAX_LAYERS, scan};
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::boxed;

/// Where a compaction stops.
#[derive(Clone, Copy, PartialEq)]
enum Until {
    LayerNotEmptied,
    FirstLayer,
}

impl Cuckoo {
    /// Adds an item, growing to at most `max_layers` layers for it. A failure changes nothing.
    #[inline]
    pub fn add_one(&mut self, item: &[u8], max_layers: usize, env: &dyn Env) -> Result<()> {
        self.add_hashed(self.hash_one(item), max_layers, env)
    }

    /// Adds the item that has this hash from [`Self::prefetch`].
    pub fn add_hashed(&mut self, hash: u64, max_layers: usize, env: &dyn Env) -> Result<()> {
        self.check_whole()?;
        let (entry, rounds) = (Entry::of(hash), self.geometry.max_iterations);
        let placed = scan::with_size(
            self.geometry.bucket_size,
            #[inline(always)]
            |size| {
                for layer in self.layers.iter_mut().rev() {
                    if layer.place(size, entry) {
                        return true;
                    }
                }
                self.layers[self.layers.len() - 1].evict(size, entry, rounds)
            },
        );
        if !placed {
            self.grow_for(entry, max_layers, env)?;
        }
        self.items += 1;
        Ok(())
    }

    /// The layer that the next growth step would add.
    pub(super) fn plan_growth(&self, max_layers: usize) -> Result<CuckooLayer> {
        let (depth, most) = (self.layers.len(), max_layers.min(MAX_LAYERS));
        if self.geometry.expansion == 0 {
            return Err(Error::Full);
        }
        if depth >= most {
            return Err(Error::TooManyLayers(most));
        }
        self.geometry.check_size(depth + 1)?;
        self.geometry.plan_layer(depth)
    }

    /// Appends a layer that holds `entry`.
    #[cold]
    fn grow_for(&mut self, entry: Entry, max_layers: usize, env: &dyn Env) -> Result<()> {
        let mut layer = self.plan_growth(max_layers)?;
        env.check_string(layer.store.capacity)?;
        env::admit(env, layer.cost(), self.cost().bytes)?;
        layer.store.bits.allocate()?;
        layer.place(self.geometry.bucket_size.into(), entry);
        boxed::extend(&mut self.layers, [layer]);
        Ok(())
    }

    /// Deletes one copy of an item, and says whether there was one. It may compact, and so drop layers.
    #[inline]
    pub fn delete_one(&mut self, item: &[u8]) -> bool {
        self.delete_hashed(self.hash_one(item))
    }

    /// Deletes the item that has this hash from [`Self::prefetch`].
    pub fn delete_hashed(&mut self, hash: u64) -> bool {
        let entry = Entry::of(hash);
        let removed = self.missing == 0
            && scan::with_size(
                self.geometry.bucket_size,
                #[inline(always)]
                |size| {
                    for layer in self.layers.iter_mut().rev() {
                        if layer.remove(size, entry) {
                            return true;
                        }
                    }
                    false
                },
            );
        if removed {
            self.items -= 1;
            self.deletes = self.deletes.saturating_add(1);
            if self.layers.len() > 1 && self.deletes as f64 > self.items as f64 * 0.1 {
                self.compact_until(Until::LayerNotEmptied);
            }
        }
        removed
    }

    /// Moves fingerprints to older layers and drops the newest layers that this empties. Says whether
    /// anything changed, which includes the count of deletions going back to 0.
    pub fn compact(&mut self) -> bool {
        self.missing == 0 && self.compact_until(Until::FirstLayer)
    }

    #[cold]
    fn compact_until(&mut self, until: Until) -> bool {
        let (mut changed, mut kept) = (std::mem::take(&mut self.deletes) > 0, self.layers.len());
        let long = kept > 32 && self.geometry.expansion == 1;
        let mut full_in = vec![0; if long { self.layers[0].buckets() as usize } else { 0 }];
        for depth in (1..kept).rev() {
            let (older, newer) = self.layers.split_at_mut(depth);
            let layer = &mut newer[0];
            let before = layer.store.items;
            scan::with_size(
                self.geometry.bucket_size,
                #[inline(always)]
                |size| layer.drain_into(size, older, &mut full_in),
            );
            changed |= layer.store.items < before;
            if layer.store.items == 0 && depth + 1 == kept {
                kept = depth;
            } else if until == Until::LayerNotEmptied {
                break;
            }
        }
        changed |= kept < self.layers.len();
        boxed::edit(&mut self.layers, |layers| layers.truncate(kept));
        changed
    }

    /// Goes back to an empty first layer, and says whether that changed anything.
    pub fn clear(&mut self) -> bool {
        let changed = self.items > 0 || self.deletes > 0 || self.layers.len() > 1;
        boxed::edit(&mut self.layers, |layers| layers.truncate(1));
        let first = &mut self.layers[0].store;
        if std::mem::take(&mut first.items) > 0 {
            first.bits.bytes_mut().fill(0);
        }
        (self.items, self.deletes, self.missing, self.cursors) = (0, 0, 0, Cursors::Bytes);
        changed
    }
}
