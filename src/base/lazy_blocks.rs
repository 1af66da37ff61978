//! The list of the process's large blocks, whose pages the kernel maps only when they are first touched.
//!
//! The memory guard uses it to count memory that is allocated but not yet resident. Background threads use
//! it to find the blocks whose pages they map or move into huge pages.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::pages::{HUGE_PAGE, PageMap, Touch, page_size};

/// The large blocks. Most were allocated as zeros, which is done without touching their pages.
pub struct LazyBlocks {
    /// The length and the serial number of the block at each address.
    blocks: BTreeMap<usize, (usize, u64)>,
    serial: u64,
    /// Where the whole huge pages within each block start, by where they end.
    huge: BTreeMap<usize, usize>,
    bytes: usize,
}

fn huge_pages_in(block: &[u8]) -> Option<Range<usize>> {
    let Range { start, end } = block.as_ptr_range();
    Some(start.addr().next_multiple_of(HUGE_PAGE)..end.addr() / HUGE_PAGE * HUGE_PAGE)
        .filter(|pages| !pages.is_empty())
}

impl LazyBlocks {
    /// Locks the process-wide list. It needs a lock because filters are also freed on other threads.
    pub fn lock() -> MutexGuard<'static, Self> {
        static ALL: Mutex<LazyBlocks> =
            Mutex::new(LazyBlocks { blocks: BTreeMap::new(), huge: BTreeMap::new(), bytes: 0, serial: 0 });
        ALL.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn insert(&mut self, block: &[u8]) {
        self.serial += 1;
        self.blocks.insert(block.as_ptr().addr(), (block.len(), self.serial));
        self.bytes += block.len();
        self.huge.extend(huge_pages_in(block).map(|pages| (pages.end, pages.start)));
    }

    pub(super) fn remove(&mut self, block: &[u8]) {
        self.bytes -= self.blocks.remove(&block.as_ptr().addr()).map_or(0, |(len, _)| len);
        huge_pages_in(block).and_then(|pages| self.huge.remove(&pages.end));
    }

    /// Tells the block at `address` apart from any that was there before.
    pub fn serial_at(&self, address: usize) -> Option<u64> {
        let (start, &(len, serial)) = self.blocks.range(..=address).next_back()?;
        (address < start + len).then_some(serial)
    }

    /// The first huge page at or after the aligned `address` that lies wholly within a block.
    pub fn huge_piece_from(&self, address: usize) -> Option<usize> {
        self.huge.range(address + 1..).next().map(|(_, &start)| start.max(address))
    }

    pub fn bytes(&self) -> u64 {
        self.bytes as u64
    }

    /// Estimates how many bytes of these blocks are not yet resident, by sampling evenly spaced pages.
    /// While a `forked` child exists, written pages are shared and look like pages that were only read,
    /// so both count as resident.
    pub fn untouched(&self, forked: bool) -> u64 {
        const SAMPLES: usize = 1024;
        let Some(map) = PageMap::open() else { return 0 };
        let touch = if forked { Touch::Read } else { Touch::Write };
        let step = self.bytes.div_ceil(SAMPLES).max(page_size());
        let (mut offset, mut untouched) = (step / 2, 0);
        for (address, &(len, _)) in &self.blocks {
            while offset < len {
                untouched += usize::from(!map.is_mapped(address + offset, touch));
                offset += step;
            }
            offset -= len;
        }
        (untouched * step).min(self.bytes) as u64
    }
}
