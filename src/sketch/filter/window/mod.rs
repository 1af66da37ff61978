//! A filter that forgets. Each entry has a tag for the quarter of the window in which it was last added.
//!
//! ```text
//! slice:   n-4    n-3    n-2    n-1     n
//!        [ old ][ old ][ old ][ old ][ current ]      an add tags its item with the current one
//!             |<--------- window --------->|
//!                                         now
//! ```
//!
//! Slices are counted from 1970. An entry lasts until the end of the fourth slice after its own, so an
//! item stays for between 1 and 1.25 windows. Lookups skip expired entries by the clock. Writes use
//! only the slice that [`Window::advance`] last moved to. That is replicated, so replicas and a replayed
//! AOF tag each item as the primary did. Expired entries are dropped later, by each server for itself.

pub mod cell;
mod facts;
mod large;
mod stored;
mod union;

use std::num::NonZeroU32;
use std::sync::LazyLock;

use self::cell::{Span, TAGS};
use self::large::Large;
use super::batch::Outcome;
use super::params::{LOOSEST_ERROR, Params};
use super::slices::{self, Clock, SLICES, first_live};
use super::table::layer::{Cell, Plan};
use super::table::shard::{self, Shard};
use super::table::{Design, MIN_TABLE_ERROR};
use crate::base::cpu::Kernel;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::hash::Hash;
use crate::base::memory::block::Mover;
use crate::base::memory::cache::LINE_BYTES;

#[derive(Debug)]
pub struct Window {
    seed: u64,
    error: f64,
    capacity: u64,
    /// The latest slice that the window was moved to. It never goes back.
    slice: u64,
    seconds: NonZeroU32,
    /// Kept only for BF.INFO and dumps. Each layer is 16 times the last, whatever this is.
    expansion: u16,
    /// `None` while the window is empty, so that an idle one has no allocation.
    entries: Option<Box<Entries>>,
    /// Lets an enum keep its tag within a window, so that a key's value is no larger for it.
    _room_for_tag: bool,
}

#[derive(Debug)]
enum Entries {
    /// A first layer of one shard, without a table around it.
    Small(Cell<Span>),
    Large(Box<Large>),
}

const _: () = assert!(size_of::<Entries>() == LINE_BYTES);

static NO_ENTRIES: LazyLock<Entries> = LazyLock::new(|| Entries::Small(Cell::default()));

impl Window {
    /// Whether a table can keep this rate.
    pub fn suits(params: &Params) -> bool {
        params.window.is_some() && params.error >= MIN_TABLE_ERROR
    }

    /// An empty window, from checked parameters that have a seed.
    pub fn new(params: &Params, now: u64) -> Self {
        let (seed, seconds) = (params.seed.unwrap_or_default(), params.window.unwrap_or(NonZeroU32::MIN));
        let Params { error, capacity, expansion, .. } = *params;
        let mut window =
            Self { seed, error, capacity, slice: 0, seconds, expansion, entries: None, _room_for_tag: false };
        window.slice = now / window.slice_ms();
        window
    }

    #[inline(always)]
    fn entries(&self) -> &Entries {
        self.entries.as_deref().unwrap_or_else(|| &NO_ENTRIES)
    }

    #[inline(always)]
    fn slice_ms(&self) -> u64 {
        slices::slice_ms(self.seconds)
    }

    #[inline(always)]
    pub fn clock(&self) -> Clock {
        Clock { slice: self.slice, slice_ms: self.slice_ms() }
    }

    /// The most entries of the first layer, and its error rate. The limit covers the five slices that are
    /// live at once, with a margin for a flow that is steady only on average. The rate is divided by
    /// [`TAGS`], because a lookup matches an entry with any tag.
    #[inline(always)]
    fn first_layer(&self) -> (u64, f64) {
        let limit =
            self.capacity + self.capacity.div_ceil(SLICES) + self.capacity / 100 + 2 * self.capacity.isqrt();
        (limit, self.error.min(LOOSEST_ERROR) * 0.75 / TAGS as f64)
    }

    /// The first layer of a window with [`Entries::Small`].
    #[inline(always)]
    fn small_plan(&self) -> Plan {
        let (limit, rate) = self.first_layer();
        Plan::first(limit, rate, 1)
    }

    fn design(&self) -> Design {
        let (limit, rate) = self.first_layer();
        Design {
            seed: self.seed,
            error: self.error,
            scaling: true,
            first: Plan::first(limit, rate, Plan::shards_for(limit, rate)),
        }
    }

    /// The bytes of the window's allocations.
    pub fn bytes(&self) -> u64 {
        self.entries.as_ref().map_or(0, |_| size_of::<Entries>() as u64)
            + match self.entries() {
                Entries::Small(cell) => cell.bytes(),
                Entries::Large(large) => large.bytes(),
            }
    }

    /// The live entries of each layer in `slice`.
    fn live(&self, slice: u64) -> Vec<u64> {
        match self.entries() {
            Entries::Small(cell) => {
                vec![cell.live(slice.max(self.slice)).count() as u64]
            }
            Entries::Large(large) => large.live(self.slice, slice).collect(),
        }
    }

    pub fn shards(&self) -> usize {
        match self.entries() {
            Entries::Small(_) => self.design().first.shards as usize,
            Entries::Large(large) => large.table.shards(),
        }
    }

    /// Sets `found` for the items that are present at the time of `env`.
    pub fn contains(&self, items: &[&[u8]], found: &mut [bool], env: &dyn Env) {
        let first = first_live((env.now() / self.slice_ms()).max(self.slice));
        match self.entries() {
            Entries::Large(large) => large.table.look_up(
                items,
                found,
                #[inline(always)]
                |kernel: Kernel, cell: &Cell<Span>, spot| cell.last_add(kernel, spot) >= Some(first),
            ),
            Entries::Small(cell) => Kernel::best().run(
                #[inline(always)]
                |kernel| {
                    let range = self.small_plan().range;
                    for (item, found) in items.iter().zip(found) {
                        let spot = cell.shard.spot(Hash::xxh3(item, self.seed).times(range).0);
                        *found = cell.last_add(kernel, spot) >= Some(first);
                    }
                },
            ),
        }
    }

    /// Adds at most `BATCH` items, and sets `new` for those that were absent.
    pub fn add(&mut self, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Outcome {
        let (before, mut added) = ((self.bytes(), self.wake_time()), self.add_while_small(items, new, env));
        if added.done < items.len() && added.error.is_none() {
            let (slice, done) = (self.slice, added.done);
            added = match self.enlarge(env) {
                Ok(large) => added.then(large.add(&items[done..], &mut new[done..], slice, env)),
                Err(error) => Outcome { error: Some(error), ..added },
            };
        }
        Outcome { resized: self.bytes() != before.0 || before.1.is_none(), ..added }
    }

    /// Stops at the first item that needs a table.
    fn add_while_small(&mut self, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Outcome {
        let mut added = Outcome::default();
        if !matches!(self.entries(), Entries::Small(cell) if cell.shard.entries > 0 || self.design().first.shards == 1)
        {
            return added;
        }
        let (Plan { range, limit, .. }, slice, seed) = (self.small_plan(), self.slice, self.seed);
        let entries = self.entries.get_or_insert_with(|| Box::new(Entries::Small(Cell::default())));
        let Entries::Small(cell) = &mut **entries else { return added };
        // Let a short shard overflow by a tenth before it grows, because one more line is a large share of
        // its memory.
        let next_lines = |shard: &Shard| {
            (u64::from(shard.entries) * 10 >= shard.slots() * 11)
                .then(|| shard::whole_class(shard.lines().len() + 1))
        };
        let outcome = Kernel::best().run(
            #[inline(always)]
            |kernel| {
                for (item, new) in items.iter().zip(new) {
                    let spot = cell.shard.spot(Hash::xxh3(item, seed).times(range).0);
                    if cell.has_expired_entries(slice) {
                        cell.sweep(range, slice)?;
                    }
                    if u64::from(cell.shard.entries) >= limit
                        && cell.last_add(kernel, cell.shard.refresh(spot)) != Some(slice)
                    {
                        break;
                    }
                    let last = cell.put(kernel, spot, (range, slice), cell.bytes(), env, next_lines)?;
                    (*new, added.changed) =
                        (last < Some(first_live(slice)), added.changed | (last != Some(slice)));
                    added.done += 1;
                }
                Ok(())
            },
        );
        Outcome { error: outcome.err(), ..added }
    }

    /// Moves the entries into a table, if they are not in one yet, and returns it.
    fn enlarge(&mut self, env: &dyn Env) -> Result<&mut Large> {
        if let Entries::Small(cell) = self.entries() {
            self.entries = Some(Box::new(Entries::Large(self.table_of(cell, env)?)));
        }
        if let Some(Entries::Large(large)) = self.entries.as_deref_mut() {
            Ok(large)
        } else {
            Err(Error::Internal)
        }
    }

    fn table_of(&self, cell: &Cell<Span>, env: &dyn Env) -> Result<Box<Large>> {
        let mut large = Large::allocate(self.design(), env)?;
        large.set_cell(0, 0, cell.clone(), self.slice);
        Ok(large)
    }

    /// A copy of a whole window. Like a new one, it needs room for its size at capacity.
    pub fn duplicate(&self, env: &dyn Env) -> Result<Self> {
        let mut copy = Self { entries: None, ..*self };
        if self.entries.is_some() {
            copy.expect_chunks(env)?;
            match (self.entries(), copy.enlarge(env)?) {
                (Entries::Large(ours), theirs) => theirs.copy_from(ours, env)?,
                (Entries::Small(cell), _) => copy.entries = Some(Box::new(Entries::Small(cell.clone()))),
            }
        }
        Ok(copy)
    }

    /// Frees the table if it is empty or has just one shard. That shard becomes [`Entries::Small`].
    fn reduce(&mut self) {
        let Entries::Large(large) = self.entries() else { return };
        if large.table.waits_after().is_none() && (large.table.shards() == 1 || large.table.is_empty()) {
            let cell = Some(large.table.layers[0].cell(0))
                .filter(|cell| cell.shard.entries > 0 && cell.extra.newest() >= first_live(self.slice));
            self.entries = cell.map(|cell| Box::new(Entries::Small(cell.clone())));
        }
    }

    /// Moves on to the slice of `now`, and says whether that is a later one.
    pub fn advance(&mut self, now: u64) -> bool {
        let behind = self.clock().is_behind(now);
        if behind {
            let to = now / self.slice_ms();
            match self.entries.as_deref_mut() {
                Some(Entries::Small(cell)) if cell.extra.newest() < first_live(to) => self.entries = None,
                Some(Entries::Large(large)) => large.advance(self.slice, to),
                _ => {}
            }
            self.slice = to;
        }
        behind
    }

    /// The time at which [`Self::advance`] would next free memory. For a small window, that is when all of
    /// its entries have expired.
    #[inline]
    pub fn wake_time(&self) -> Option<u64> {
        let slice = match self.entries() {
            Entries::Small(cell) => (cell.shard.entries > 0).then(|| cell.extra.newest() + SLICES + 1),
            Entries::Large(large) => large.next_expiry(self.slice),
        };
        slice.map(|slice| slice.saturating_mul(self.slice_ms()))
    }

    /// Whether [`Self::tidy`] has work to do.
    #[inline]
    pub fn is_untidy(&self) -> bool {
        matches!(self.entries(), Entries::Large(large) if !large.is_swept())
    }

    /// Drops some expired entries.
    pub fn tidy(&mut self) {
        if let Some(Entries::Large(large)) = self.entries.as_deref_mut()
            && large.table.waits_after().is_none()
        {
            large.sweep_some(self.slice);
            if large.is_swept() {
                self.reduce();
            }
        }
    }

    /// Empties the window, and says whether it had live entries.
    pub fn clear(&mut self) -> bool {
        let held = self.live(self.slice).iter().any(|&items| items > 0);
        if held {
            self.entries = None;
        }
        held
    }

    pub fn defragment(&mut self, mover: &mut impl Mover) {
        match self.entries.as_deref_mut() {
            Some(Entries::Small(cell)) => cell.shard.defragment(mover),
            Some(Entries::Large(large)) => large.table.defragment(mover),
            None => {}
        }
    }
}
