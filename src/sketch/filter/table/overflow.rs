//! A sorted array of numbers as packed bytes, for those that did not fit in a shard's lines.

use std::hint::select_unpredictable;

use bytemuck::Zeroable;

use crate::base::error::Result;
use crate::base::memory::block::Mover;
use crate::base::memory::boxed;
use crate::base::memory::cache::{self, LINE_BYTES};
use crate::base::memory::cost::size_class;

#[derive(Clone, Debug, Default, Zeroable)]
pub struct Overflow {
    /// Its size follows from `len`, and lets the last number be read as a whole word.
    block: Option<Box<[u8]>>,
    len: u32,
    /// The bytes of a number.
    width: u8,
    /// Lets an enum keep its tag within a shard, which then still takes one cache line.
    _room_for_tag: bool,
}

impl Overflow {
    /// The bytes of a number below `range`.
    pub fn width(range: u64) -> usize {
        (range | 1).ilog2() as usize / 8 + 1
    }

    /// `packed` is the numbers as [`Self::packed`] gives them.
    pub fn from_packed(range: u64, packed: &[u8]) -> Result<Self> {
        let width = Self::width(range);
        let mut overflow = Self { width: width as u8, ..Self::default() };
        overflow.resize(packed.len() / width)?;
        overflow.block_mut()[..packed.len()].copy_from_slice(packed);
        Ok(overflow)
    }

    pub fn duplicate(&self) -> Result<Self> {
        Ok(Self { block: self.block.as_deref().map(boxed::copy).transpose()?, ..*self })
    }

    #[inline(always)]
    pub fn packed(&self) -> &[u8] {
        &self.block()[..self.len() * usize::from(self.width)]
    }

    #[inline(always)]
    fn block(&self) -> &[u8] {
        self.block.as_deref().unwrap_or_default()
    }

    #[inline(always)]
    fn block_mut(&mut self) -> &mut [u8] {
        self.block.as_deref_mut().unwrap_or_default()
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.block().len()
    }

    #[inline(always)]
    fn bytes_for(&self, len: usize) -> usize {
        if len == 0 { 0 } else { size_class((len - 1) * usize::from(self.width) + 8) }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<u64> {
        let word = self
            .block()
            .get(index * usize::from(self.width)..)?
            .first_chunk()
            .filter(|_| index < self.len())?;
        Some(u64::from_le_bytes(*word) & self.mask())
    }

    #[inline(always)]
    fn mask(&self) -> u64 {
        u64::MAX.wrapping_shr(64 - 8 * u32::from(self.width))
    }

    /// Numbers are spread evenly, so those of line `line` of `lines` are near this index.
    #[inline(always)]
    fn guess(&self, line: usize, lines: usize) -> usize {
        (2 * line + 1) * self.len() / (2 * lines)
    }

    #[inline(always)]
    pub fn prefetch(&self, line: usize, lines: usize) {
        let middle = self.guess(line, lines) * usize::from(self.width);
        for offset in [-2, -1, 0, 1, 2].map(|lines| middle.wrapping_add_signed(lines * LINE_BYTES as isize)) {
            cache::prefetch(self.block(), offset);
        }
    }

    /// How many numbers are lower than `number`, which belongs to line `line` of `lines`.
    #[inline(always)]
    pub fn rank(&self, number: u64, line: usize, lines: usize) -> usize {
        const NEAR: usize = 64;
        let first = self.guess(line, lines).saturating_sub(NEAR / 2);
        let is_near = self.len() > 0
            && ((first == 0) | self.is_lower(first.saturating_sub(1), number))
                & ((first + NEAR > self.len()) | !self.is_lower(first + NEAR - 1, number));
        if is_near {
            self.search(first, NEAR, number)
        } else {
            self.search(0, (self.len() + 1).next_power_of_two(), number)
        }
    }

    /// The array must not be empty. An index past its end reads the last number again.
    #[inline(always)]
    fn is_lower(&self, index: usize, number: u64) -> bool {
        let at = index.min(self.len() - 1) * usize::from(self.width);
        self.block().get(at..at + 8).and_then(<[u8]>::first_chunk).map_or(0, |word| u64::from_le_bytes(*word))
            & self.mask()
            < number
    }

    /// The rank of a number, which is known to be one of `span` from `first` on. `span` is a power of two.
    #[inline(always)]
    fn search(&self, mut first: usize, span: usize, number: u64) -> usize {
        for bit in (0..span.ilog2()).rev() {
            first += select_unpredictable(self.is_lower(first + (1 << bit) - 1, number), 1 << bit, 0);
        }
        first.min(self.len())
    }

    /// The bytes that one more number takes.
    #[inline(always)]
    pub fn next_step(&self) -> usize {
        self.bytes_for(self.len() + 1).saturating_sub(self.bytes())
    }

    /// Sets the length, and keeps the numbers that it still covers.
    #[inline(always)]
    fn resize(&mut self, len: usize) -> Result<()> {
        if self.bytes_for(len) != self.bytes() {
            let mut block = boxed::zeroed(self.bytes_for(len))?;
            let kept = self.packed().len().min(block.len());
            block[..kept].copy_from_slice(&self.block()[..kept]);
            self.block = (len > 0).then_some(block);
        }
        self.len = len as u32;
        Ok(())
    }

    #[inline(always)]
    pub fn insert(&mut self, index: usize, number: u64) -> Result<()> {
        let (width, end) = (usize::from(self.width), self.packed().len());
        self.resize(self.len() + 1)?;
        self.block_mut().copy_within(index * width..end, (index + 1) * width);
        self.set(index, number);
        Ok(())
    }

    #[inline(always)]
    pub fn set(&mut self, index: usize, number: u64) {
        let (at, change) = (index * usize::from(self.width), self.get(index).unwrap_or(number) ^ number);
        if let Some(word) = self.block_mut()[at..].first_chunk_mut() {
            *word = (u64::from_le_bytes(*word) ^ change).to_le_bytes();
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, index: usize) {
        let (width, end) = (usize::from(self.width), self.packed().len());
        self.block_mut().copy_within((index + 1) * width..end, index * width);
        // If no smaller block can be had, the larger one will do.
        if self.resize(self.len() - 1).is_err() {
            self.len -= 1;
        }
    }

    pub fn defragment(&mut self, mover: &mut impl Mover) {
        self.block = self.block.take().map(|block| mover.shift(block));
    }
}
