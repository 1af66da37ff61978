//! The numbers that did not fit in a shard's lines, as a sorted array of packed bytes.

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
    pub fn bytes_for(&self, len: usize) -> usize {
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
        const STEP: usize = 8;
        let (block, width) = (self.block(), usize::from(self.width));
        let Some(last) = self.len().checked_sub(1) else { return 0 };
        // Indexes past the end read the last number again. No load below waits for another.
        let is_lower = |index: usize| {
            let word =
                block[index.min(last) * width..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
            word & self.mask() < number
        };
        let lower_of =
            |first: usize, step: usize| (0..STEP).filter(|count| is_lower(first + count * step)).count();
        let mut first = self.guess(line, lines).saturating_sub(STEP * STEP / 2);
        loop {
            match lower_of(first, STEP) {
                0 if first == 0 => return 0,
                0 => first = first.saturating_sub(STEP * (STEP - 1)),
                STEP if first < last => first += STEP * (STEP - 1),
                steps => {
                    let first = first + (steps - 1) * STEP;
                    return (first + lower_of(first, 1)).min(self.len());
                }
            }
        }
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
