//! The untouched pages that a long call is about to use.
//!
//! A large layer gets each page from the kernel when it is first touched, which takes microseconds. A
//! million items in a new layer would stop the server for seconds, so their pages are worked out and
//! mapped before the call runs. Only those pages are mapped, so a filter with few items stays small.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::{Rc, Weak};

use bitvec::prelude::*;

use super::bits::Bits;
use super::cache::PAGE_BYTES;
use super::error::Result;
use super::lazy_blocks::LazyBlocks;
use super::pages::{self, HUGE_PAGE, PageMap, Touch};

/// Fewer faults than this take a few milliseconds, and are left to the call.
const MANY: usize = 1024;
/// A call with fewer items is not checked for page faults.
pub const LEAST_ITEMS: usize = 128;
const SAMPLE: usize = 16;
const PIECE_PAGES: usize = HUGE_PAGE / PAGE_BYTES;

pub type Items<'a> = Box<dyn Iterator<Item = &'a [u8]> + 'a>;

/// A call that has yet to run.
#[derive(Clone, Copy)]
pub struct Coming<'a> {
    pub touch: Touch,
    pub count: usize,
    pub items: &'a dyn Fn() -> Items<'a>,
}

impl Coming<'_> {
    /// Whether the call would meet many untouched pages in a layer. The layer has `held` items, and
    /// each item lies in about `pages_each` of its pages, one of which is at `offset(item)`.
    pub fn would_fault(
        &self,
        bytes: &[u8],
        held: u64,
        pages_each: u32,
        offset: impl Fn(&[u8]) -> usize,
    ) -> bool {
        let pages = (bytes.len() / PAGE_BYTES) as f64;
        let missed_by = |items: u64| libm::exp(-(items as f64) * f64::from(pages_each) / pages);
        if pages * missed_by(held) * (1.0 - missed_by(self.count as u64)) < MANY as f64
            || !is_large(bytes.len())
        {
            return false;
        }
        // Earlier lookups, or the same items, may have mapped the pages already.
        let Some(map) = PageMap::open() else { return false };
        let mut sample = (self.items)().step_by(self.count.div_ceil(SAMPLE));
        sample.any(|item| !map.is_mapped(bytes.as_ptr().addr() + offset(item), self.touch))
    }
}

/// Whether a layer of this size can have many faults.
pub fn is_large(bytes: usize) -> bool {
    bytes >= MANY * PAGE_BYTES
}

/// Some pages of one layer.
#[derive(Clone)]
pub struct PageSet {
    /// The layer's addresses.
    layer: Range<usize>,
    serial: Option<u64>,
    /// A bit for each page, from the huge page that the layer starts in.
    wanted: BitVec,
}

impl PageSet {
    pub fn new(bytes: &[u8]) -> Self {
        let Range { start, end } = bytes.as_ptr_range();
        let pages = (start.addr() % HUGE_PAGE + bytes.len()).div_ceil(PAGE_BYTES);
        let serial = LazyBlocks::lock().serial_at(start.addr());
        Self { layer: start.addr()..end.addr(), serial, wanted: bitvec![0; pages] }
    }

    pub fn all(bytes: &[u8]) -> Self {
        let mut set = Self::new(bytes);
        set.wanted[set.layer.start % HUGE_PAGE / PAGE_BYTES..].fill(true);
        set
    }

    /// Adds the page of this offset in the layer.
    #[inline(always)]
    pub fn insert(&mut self, offset: usize) {
        self.wanted.set((self.layer.start % HUGE_PAGE + offset) / PAGE_BYTES, true);
    }

    /// Maps the pages, 2 MiB of the layer at a time. Returns `false` if `go_on` stopped it, which is given
    /// the pages of the next piece. With `huge`, a piece that is mostly wanted
    /// for writing becomes one huge page, which is quicker.
    pub fn map(&self, touch: Touch, mut huge: bool, mut go_on: impl FnMut(usize) -> bool) -> bool {
        let starts = (self.layer.start / HUGE_PAGE * HUGE_PAGE..).step_by(HUGE_PAGE);
        for (piece, start) in self.wanted.chunks(PIECE_PAGES).zip(starts).filter(|(piece, _)| piece.any()) {
            // Another thread may free the layer. Mapping changes no byte, so one late piece is harmless.
            if LazyBlocks::lock().serial_at(self.layer.start) != self.serial || !go_on(piece.count_ones()) {
                return false;
            }
            let within = self.layer.start <= start && start + HUGE_PAGE <= self.layer.end;
            if huge && within && touch == Touch::Write && piece.count_ones() * 2 >= PIECE_PAGES {
                // The kernel joins only a piece that has a page already.
                huge = pages::populate(start..start + PAGE_BYTES, touch).and(pages::collapse(start)).is_ok();
                if huge {
                    continue;
                }
            }
            let mut at = 0;
            while let Some(first) = piece[at..].first_one().map(|skipped| at + skipped) {
                at = first + piece[first..].leading_ones();
                if pages::populate(start + first * PAGE_BYTES..start + at * PAGE_BYTES, touch).is_err() {
                    return true;
                }
            }
        }
        true
    }
}

/// Which layer of which filter a spare is for.
#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    /// Any number that differs between filters.
    pub filter: u64,
    pub depth: usize,
}

/// The bits of a layer that a coming call will add. It is freed with the last [`Faults`] that has it.
struct Spare {
    place: Place,
    pages: PageSet,
    bits: Cell<Option<Bits>>,
}

thread_local! {
    static SPARES: RefCell<Vec<Weak<Spare>>> = const { RefCell::new(Vec::new()) };
}

fn find_spare(place: Place, len: usize) -> Option<Rc<Spare>> {
    SPARES.with_borrow_mut(|spares| {
        spares.retain(|spare| spare.strong_count() > 0);
        spares.iter().filter_map(Weak::upgrade).find(|it| it.place == place && it.pages.layer.len() == len)
    })
}

/// The zeroed bits that [`Faults::spare`] allocated for this place, if it did.
pub(crate) fn take_spare(place: Place, len: usize) -> Option<Bits> {
    let spare = find_spare(place, len)?;
    SPARES.with_borrow_mut(|spares| spares.retain(|other| other.as_ptr() != Rc::as_ptr(&spare)));
    spare.bits.take()
}

#[derive(Default)]
pub struct Faults {
    pub sets: Vec<PageSet>,
    spares: Vec<Rc<Spare>>,
}

impl Faults {
    /// Allocates a layer before the call that adds it, if `admit` agrees, and returns an empty set of
    /// its pages. Calls that wait for the same layer share it.
    pub fn spare(&mut self, place: Place, len: usize, admit: impl FnOnce() -> Result<()>) -> Result<PageSet> {
        let spare = match find_spare(place, len) {
            Some(spare) => spare,
            None => {
                let mut bits = Bits::planned(len);
                admit().and_then(|()| bits.allocate())?;
                let spare =
                    Rc::new(Spare { place, pages: PageSet::new(bits.bytes()), bits: Some(bits).into() });
                SPARES.with_borrow_mut(|spares| spares.push(Rc::downgrade(&spare)));
                spare
            }
        };
        self.spares.push(spare.clone());
        Ok(spare.pages.clone())
    }

    pub fn pages(&self) -> usize {
        self.sets.iter().map(|set| set.wanted.count_ones()).sum()
    }

    pub fn are_many(&self) -> bool {
        self.pages() >= MANY
    }
}
