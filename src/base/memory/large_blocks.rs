//! The process's large blocks, and the work that is left to do on their pages.
//!
//! The kernel gives a new block its memory only as each page is first touched, which would stop a long call for
//! seconds. So a background thread populates the block at once. It also moves it into huge pages, which makes a
//! random access much quicker, and does so again after a fork has split them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::Thread;

use super::pages::HUGE_PAGE;

pub struct LargeBlocks {
    /// The addresses that are not populated yet, by the start of their block.
    unpopulated: BTreeMap<usize, Range<usize>>,
    bytes_to_populate: usize,
    /// Where the whole huge pages of each block start, by where they end.
    huge: BTreeMap<usize, usize>,
    /// The populated memory from this address on may be in small pages.
    small_from: usize,
    /// Whether a forked child shares the pages. Moving them would then double the memory.
    is_forked: bool,
    /// The unpopulated blocks that such a child shares. Populating one would copy the pages that calls have written.
    shared: BTreeSet<usize>,
    worker: Option<Thread>,
}

/// At most one huge page of one block.
pub enum Work {
    Populate { block: usize, addresses: Range<usize> },
    MakeHuge(usize),
}

fn addresses(block: &[u8]) -> Range<usize> {
    block.as_ptr().addr()..block.as_ptr().addr() + block.len()
}

fn huge_pages_in(block: &[u8]) -> Option<Range<usize>> {
    let Range { start, end } = addresses(block);
    Some(start.next_multiple_of(HUGE_PAGE)..end / HUGE_PAGE * HUGE_PAGE).filter(|pages| !pages.is_empty())
}

impl LargeBlocks {
    /// Locks the one list. Values are freed on other threads too.
    pub fn lock() -> MutexGuard<'static, Self> {
        static ALL: Mutex<LargeBlocks> = Mutex::new(LargeBlocks {
            unpopulated: BTreeMap::new(),
            bytes_to_populate: 0,
            huge: BTreeMap::new(),
            small_from: usize::MAX,
            is_forked: false,
            shared: BTreeSet::new(),
            worker: None,
        });
        ALL.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a block whose pages have not been touched.
    pub(super) fn insert_new(&mut self, block: &[u8]) {
        self.huge.extend(huge_pages_in(block).map(|pages| (pages.end, pages.start)));
        self.unpopulated.insert(block.as_ptr().addr(), addresses(block));
        self.bytes_to_populate += block.len();
        self.worker.iter().for_each(Thread::unpark);
    }

    /// Adds a block that has been written in full.
    pub(super) fn insert_written(&mut self, block: &[u8]) {
        if let Some(pages) = huge_pages_in(block) {
            self.huge.insert(pages.end, pages.start);
            self.make_huge_from(pages.start);
        }
    }

    pub(super) fn remove(&mut self, block: &[u8]) {
        huge_pages_in(block).and_then(|pages| self.huge.remove(&pages.end));
        self.shared.remove(&block.as_ptr().addr());
        self.bytes_to_populate -=
            self.unpopulated.remove(&block.as_ptr().addr()).map_or(0, |rest| rest.len());
    }

    pub fn bytes_to_populate(&self) -> u64 {
        self.bytes_to_populate as u64
    }

    /// Has the blocks from `address` on moved into huge pages again.
    pub fn make_huge_from(&mut self, address: usize) {
        self.small_from = self.small_from.min(address);
        self.worker.iter().for_each(Thread::unpark);
    }

    /// To be called when a forked child starts, and when it ends.
    pub fn set_forked(&mut self, is_forked: bool) {
        self.is_forked = is_forked;
        self.shared = self.unpopulated.keys().copied().filter(|_| is_forked).collect();
        self.make_huge_from(0);
    }

    /// Names the thread to wake when there is new work.
    pub(super) fn set_worker(&mut self, worker: Thread) {
        self.worker = Some(worker);
    }

    pub(super) fn next_work(&mut self) -> Option<Work> {
        if let Some((&block, rest)) = self.unpopulated.iter().find(|(block, _)| !self.shared.contains(block))
        {
            let addresses = rest.start..(rest.start + 1).next_multiple_of(HUGE_PAGE).min(rest.end);
            return Some(Work::Populate { block, addresses });
        }
        if self.is_forked {
            return None;
        }
        let next = self.huge.range(self.small_from.checked_add(1)?..).next();
        let page = next.map(|(_, &start)| start.max(self.small_from));
        self.small_from = page.map_or(usize::MAX, |page| page + HUGE_PAGE);
        page.map(Work::MakeHuge)
    }

    /// Notes that a [`Work::Populate`] is done. Its block may have been freed meanwhile.
    pub(super) fn populated(&mut self, block: usize, addresses: Range<usize>) {
        let is_next = |rest: &&mut Range<usize>| rest.start == addresses.start && rest.end >= addresses.end;
        let Some(rest) = self.unpopulated.get_mut(&block).filter(is_next) else { return };
        rest.start = addresses.end;
        self.bytes_to_populate -= addresses.len();
        if rest.start == rest.end {
            self.unpopulated.remove(&block);
        }
    }
}
