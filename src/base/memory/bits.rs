//! A block of bits that can be planned before it is allocated.

use super::block::{Block, Mover};
use super::boxed;
use super::cache::{LINE_BYTES, PAGE_BYTES};
use super::large_blocks::LargeBlocks;
use crate::base::error::Result;

/// Blocks from this size on are aligned to a cache line, and populated in the background. Smaller ones stay in the
/// CPU's cache anyway.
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
            LargeBlocks::lock().insert_written(&block);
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
            LargeBlocks::lock().insert_new(&self.block);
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
            LargeBlocks::lock().remove(&self.block);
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

/// Whether every bit set in `source` is set in `target`.
#[inline(always)]
pub fn covers(target: &[u8], source: &[u8]) -> bool {
    target.iter().zip(source).fold(0, |missing, (ours, theirs)| missing | (theirs & !ours)) == 0
}
