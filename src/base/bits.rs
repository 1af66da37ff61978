//! A block of bits that can be planned before it is allocated.

use super::block::{Block, Mover};
use super::cache::{LINE_BYTES, PAGE_BYTES};
use super::error::Result;
use super::lazy_blocks::LazyBlocks;
use super::{boxed, pages};

/// Blocks from this size on are aligned to a cache line. Smaller ones stay in the CPU's cache anyway.
const ALIGN_FROM: usize = 16 << 10;

/// Zeroed bytes whose length is set before they are allocated, so that a whole value can be validated,
/// and its memory cost checked, before any allocation.
#[derive(Debug)]
pub struct Bits {
    /// Empty until allocated. Longer than `len` if it needed padding to align it to a cache line.
    block: Box<[u8]>,
    len: usize,
}

impl Bits {
    pub fn planned(len: usize) -> Self {
        Self { block: Box::default(), len }
    }

    /// Takes over loaded bytes without copying them.
    pub fn adopt(block: Box<[u8]>) -> Self {
        if block.len() >= ALIGN_FROM {
            LazyBlocks::lock().insert(&block);
        }
        Self { len: block.len(), block }
    }

    /// Allocates the zeroed bytes. A large block is padded only if it comes back unaligned, because
    /// padding can push it into the allocator's next size class.
    pub fn allocate(&mut self) -> Result<()> {
        self.block = boxed::zeroed(self.len)?;
        if self.len >= ALIGN_FROM && !self.block.as_ptr().addr().is_multiple_of(LINE_BYTES) {
            self.block = Box::default();
            self.block = boxed::zeroed(self.len + LINE_BYTES - 1)?;
        }
        if self.len >= ALIGN_FROM {
            LazyBlocks::lock().insert(&self.block);
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn start(&self) -> usize {
        if self.block.len() > self.len { self.block.as_ptr().addr().wrapping_neg() % LINE_BYTES } else { 0 }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.block[self.start()..][..self.len]
    }

    #[inline(always)]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let start = self.start();
        &mut self.block[start..][..self.len]
    }

    /// Unsets every bit. A large block gives its pages back.
    pub fn clear(&mut self) {
        if self.len >= ALIGN_FROM {
            pages::release(self.bytes_mut());
        } else {
            self.block.fill(0);
        }
    }

    /// The whole allocation, including any alignment padding.
    pub fn block(&self) -> Block<'_> {
        Block::of(&self.block)
    }

    /// Only small blocks move. A large one has pages of its own, and its padding depends on its address.
    pub fn defragment(&mut self, mover: &mut impl Mover) {
        if self.len < ALIGN_FROM {
            self.block = mover.shift(std::mem::take(&mut self.block));
        }
    }
}

impl Drop for Bits {
    fn drop(&mut self) {
        if self.block.len() >= ALIGN_FROM {
            LazyBlocks::lock().remove(&self.block);
        }
    }
}

/// ORs `source` into `target` and says whether that changed it. Stretches that gain nothing are
/// not written, so they stay shared with a forked child.
#[inline(always)]
pub fn absorb(target: &mut [u8], source: &[u8]) -> bool {
    let mut changed = false;
    for (target, source) in target.chunks_mut(PAGE_BYTES).zip(source.chunks(PAGE_BYTES)) {
        if !covers(target, source) {
            target.iter_mut().zip(source).for_each(|(ours, theirs)| *ours |= theirs);
            changed = true;
        }
    }
    changed
}

/// Copies `source` into zeroed memory, without touching the pages that would stay zero.
pub fn fill(target: &mut [u8], source: &[u8]) {
    const STRETCH: usize = 64 * PAGE_BYTES;
    let is_zero = |page: &[u8]| page == &[0; PAGE_BYTES][..page.len()];
    for (target, source) in target.chunks_mut(STRETCH).zip(source.chunks(STRETCH)) {
        if target.len() == STRETCH && !source.chunks(PAGE_BYTES).any(is_zero) {
            pages::prefault(target);
            target.copy_from_slice(source);
            continue;
        }
        // Split at the target's page boundaries, so that skipping a piece leaves a whole page untouched.
        let first = (target.as_ptr().addr().wrapping_neg() % PAGE_BYTES).min(source.len());
        let ((target_head, target), (source_head, source)) =
            (target.split_at_mut(first), source.split_at(first));
        let pages = target.chunks_mut(PAGE_BYTES).zip(source.chunks(PAGE_BYTES));
        for (target, source) in pages.chain([(target_head, source_head)]) {
            if !is_zero(source) {
                target.copy_from_slice(source);
            }
        }
    }
}

/// Whether every bit set in `source` is set in `target`.
#[inline(always)]
pub fn covers(target: &[u8], source: &[u8]) -> bool {
    target.iter().zip(source).fold(0, |missing, (ours, theirs)| missing | (theirs & !ours)) == 0
}
