//! A sorted list of a few thousand numbers, whose memory follows their count.
//!
//! The range of the numbers is divided evenly among the lines. A line holds the lowest numbers of its
//! part, and any more go to the overflow. So nearly every lookup reads just one line: it goes on to
//! the overflow only if the line is full and has nothing higher.

use arrayvec::ArrayVec;
use bytemuck::Zeroable;

use super::line::{Line, LineFormat, Position};
use super::overflow::Overflow;
use crate::base::cpu::Kernel;
use crate::base::error::Result;
use crate::base::memory::block::Mover;
use crate::base::memory::boxed;
use crate::base::memory::cache::{self, LINE_BYTES};
use crate::base::memory::cost::size_class;

/// Loads are in hundredths of the lines' slots. Past 100 a shard grows. About 6% of its numbers
/// are in the overflow by then.
pub const PLANNED_LOAD: u64 = 95;
const SHRINK_BELOW_LOAD: u64 = 66;
const LOAD_AFTER_SHRINKING: u64 = 88;
/// Only items that were chosen for a known seed can crowd a shard like this.
pub const MOST_ENTRIES: u32 = 1 << 20;

/// All zeros is an empty shard, so a large layer's shards take no memory until they are used.
#[derive(Clone, Debug, Default, Zeroable)]
pub struct Shard {
    /// `None` if there are no entries.
    lines: Option<Box<[Line]>>,
    pub(super) overflow: Overflow,
    /// The range of numbers that one line covers.
    line_range: u64,
    pub entries: u32,
    pub(super) format: LineFormat,
}

/// Where a number belongs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spot {
    pub number: u64,
    line: usize,
    /// The number less the start of its line's range.
    offset: u64,
    /// The shard's `line_range` when the spot was worked out. If a rebuild has changed it, the spot is stale.
    line_range: u64,
}

impl Spot {
    /// The spot of the number that differs only in its low three bits, which is in the same line.
    #[inline(always)]
    pub fn with_tag(self, tag: u64) -> Self {
        Self { number: self.number & !7 | tag, offset: self.offset & !7 | tag, ..self }
    }

    /// A number whose line has yet to be worked out.
    #[inline(always)]
    pub fn unplaced(number: u64) -> Self {
        Self { number, line: 0, offset: 0, line_range: u64::MAX }
    }
}

/// What a search for a spot found.
#[derive(Clone, Copy, Debug)]
pub struct Found {
    in_line: Position,
    /// The number's index in the overflow, if the search went that far.
    in_overflow: Option<usize>,
    pub copies: u32,
}

/// A number's place in a line that has a free slot. A change there needs no memory, and cannot fail.
pub struct OpenLine<'a> {
    kernel: Kernel,
    line: &'a mut Line,
    entries: &'a mut u32,
    format: LineFormat,
    offset: u64,
    index: u32,
    pub copies: u32,
}

impl OpenLine<'_> {
    /// `tag` goes into the low bits that the search ignored.
    #[inline(always)]
    pub fn insert(self, tag: u64) {
        self.format.insert(self.kernel, self.line, self.index, self.offset | tag);
        *self.entries += 1;
    }

    /// There must be a copy.
    #[inline(always)]
    pub fn remove(self) {
        self.format.remove(self.kernel, self.line, self.index, self.offset);
        *self.entries -= 1;
    }
}

/// The range of numbers that each of `lines` covers. Eight numbers in a row always share a line.
fn line_range(range: u64, lines: usize) -> u64 {
    range.div_ceil(lines as u64).next_multiple_of(8)
}

/// The lines that `entries` numbers below `range` fill to `load`.
pub fn lines_for(entries: u64, range: u64, load: u64) -> usize {
    // The slots of a line depend a little on the number of lines, so this closes in on the answer.
    (0..3).fold(entries.div_ceil(40).max(1) as usize, |lines, _| {
        (entries * 100).div_ceil(load * u64::from(LineFormat::best(line_range(range, lines)).slots)).max(1)
            as usize
    })
}

/// The fewest lines, from `lines` up, that fill one of the allocator's size classes.
pub fn whole_class(lines: usize) -> usize {
    size_class(lines * LINE_BYTES) / LINE_BYTES
}

impl Shard {
    #[inline(always)]
    pub fn lines(&self) -> &[Line] {
        self.lines.as_deref().unwrap_or_default()
    }

    #[inline(always)]
    fn line_mut(&mut self, spot: Spot) -> &mut Line {
        &mut self.lines.as_deref_mut().unwrap_or_default()[spot.line]
    }

    #[inline(always)]
    pub fn bytes(&self) -> u64 {
        (size_of_val(self.lines()) + self.overflow.bytes()) as u64
    }

    #[inline(always)]
    pub fn slots(&self) -> u64 {
        self.lines().len() as u64 * u64::from(self.format.slots)
    }

    /// Whether the shard has to be rebuilt with more lines before it takes another number.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        u64::from(self.entries) >= self.slots()
    }

    #[inline(always)]
    pub fn spot(&self, number: u64) -> Spot {
        let range = self.line_range.max(1);
        Spot { number, line: (number / range) as usize, offset: number % range, line_range: self.line_range }
    }

    /// The spot again, if the shard has been rebuilt since it was worked out.
    #[inline(always)]
    pub fn refresh(&self, spot: Spot) -> Spot {
        if spot.line_range == self.line_range { spot } else { self.spot(spot.number) }
    }

    #[inline(always)]
    pub fn prefetch(&self, spot: Spot) {
        cache::prefetch(self.lines().as_flattened(), spot.line.wrapping_mul(LINE_BYTES));
    }

    /// The overflow's bytes, if the shard is so full that a write is likely to need them.
    #[inline(always)]
    pub(super) fn busy_overflow(&self) -> &[u8] {
        if self.overflow.len() > self.lines().len() / 2 { self.overflow.packed() } else { &[] }
    }

    #[inline(always)]
    pub fn prefetch_for_write(&self, spot: Spot) {
        self.prefetch(spot);
        if !self.busy_overflow().is_empty() {
            self.prefetch_overflow(spot);
        }
    }

    #[inline(always)]
    pub fn prefetch_overflow(&self, spot: Spot) {
        self.overflow.prefetch(spot.line, self.lines().len().max(1));
    }

    #[inline(always)]
    fn overflow_rank(&self, number: u64, spot: Spot) -> usize {
        self.overflow.rank(number, spot.line, self.lines().len())
    }

    #[inline(always)]
    pub fn contains(&self, kernel: Kernel, spot: Spot) -> bool {
        let Some(line) = self.lines().get(spot.line) else { return false };
        let (present, at_end) = self.format.probe(kernel, line, spot.offset);
        if at_end && !present {
            return self.overflow.get(self.overflow_rank(spot.number, spot)) == Some(spot.number);
        }
        present
    }

    /// The spot's line and its place there, if that line has a free slot and the search is a quick one.
    #[inline(always)]
    pub fn open_line(&mut self, kernel: Kernel, spot: Spot, ignored: u64) -> Option<OpenLine<'_>> {
        let (format, line) = (self.format, self.lines.as_deref_mut()?.get_mut(spot.line)?);
        if format.is_full(line) {
            return None;
        }
        let (Position { index, copies }, is_long) = format.find_quickly(kernel, line, spot.offset, ignored);
        (!is_long).then_some(OpenLine {
            kernel,
            line,
            entries: &mut self.entries,
            format,
            offset: spot.offset,
            index,
            copies,
        })
    }

    #[inline(always)]
    pub fn find(&self, kernel: Kernel, spot: Spot) -> Found {
        self.find_ignoring(kernel, spot, 0)
    }

    /// Compares numbers without the low bits in `ignored`, which the spot's number must not have.
    #[inline(always)]
    pub fn find_ignoring(&self, kernel: Kernel, spot: Spot, ignored: u64) -> Found {
        let Some(line) = self.lines().get(spot.line) else {
            return Found { in_line: Position { index: 0, copies: 0 }, in_overflow: None, copies: 0 };
        };
        let in_line = self.format.find(kernel, line, spot.offset, ignored);
        let mut found = Found { in_line, in_overflow: None, copies: in_line.copies };
        if in_line.index + in_line.copies == self.format.slots.into() {
            let first = self.overflow_rank(spot.number, spot);
            found.copies += (first..)
                .take_while(|&at| self.overflow.get(at).is_some_and(|it| it & !ignored == spot.number))
                .count() as u32;
            found.in_overflow = Some(first);
        }
        found
    }

    /// The low bits of the one number that was found. If none was, they mean nothing.
    #[inline(always)]
    pub fn tag(&self, spot: Spot, found: Found) -> u64 {
        match found.in_overflow.filter(|_| found.in_line.copies == 0) {
            Some(index) => self.overflow.get(index).unwrap_or(0),
            None => {
                self.lines().get(spot.line).map_or(0, |line| self.format.remainder(line, found.in_line.index))
            }
        }
    }

    /// Flips some of the low three bits of the one number that was found.
    #[inline(always)]
    pub fn flip_tag(&mut self, spot: Spot, found: Found, bits: u64) {
        match found.in_overflow.filter(|_| found.in_line.copies == 0) {
            Some(index) => self.overflow.set(index, self.tag(spot, found) ^ bits),
            None => { self.format }.flip_remainder(self.line_mut(spot), found.in_line.index, bits),
        }
    }

    /// Adds a number to a shard that has lines. `admit` is asked before more memory is taken.
    #[inline(always)]
    pub fn insert(
        &mut self,
        kernel: Kernel,
        spot: Spot,
        found: Found,
        admit: impl FnOnce(u64) -> Result<()>,
    ) -> Result<()> {
        let format = self.format;
        if format.is_full(self.line_mut(spot)) {
            let extra = self.overflow.next_step();
            if extra > 0 {
                admit(extra as u64)?;
            }
            if let Some(index) = found.in_overflow {
                return self.overflow.insert(index, spot.number).map(|()| self.entries += 1);
            }
            let last = format.last(self.line_mut(spot));
            let pushed_out = spot.number - spot.offset + last;
            self.overflow.insert(self.overflow_rank(pushed_out, spot), pushed_out)?;
            format.flip_last(self.line_mut(spot), last);
        }
        format.insert(kernel, self.line_mut(spot), found.in_line.index, spot.offset);
        self.entries += 1;
        Ok(())
    }

    /// Removes one copy of a number that was found.
    #[inline(always)]
    pub fn remove(&mut self, kernel: Kernel, spot: Spot, found: Found) {
        self.entries -= 1;
        if let Some(index) = found.in_overflow.filter(|_| found.copies > found.in_line.copies) {
            return self.overflow.remove(index);
        }
        let (format, start) = (self.format, spot.number - spot.offset);
        let was_full = format.is_full(self.line_mut(spot));
        format.remove(kernel, self.line_mut(spot), found.in_line.index, spot.offset);
        if was_full {
            let first = self.overflow_rank(start, spot);
            if let Some(next) = self.overflow.get(first).filter(|next| next - start < self.line_range) {
                format.flip_last(self.line_mut(spot), next - start);
                self.overflow.remove(first);
            }
        }
    }

    /// The numbers, in order.
    pub fn numbers(&self) -> Result<Vec<u64>> {
        let mut numbers = boxed::room_for(self.slots() as usize + self.overflow.len())?;
        Kernel::best().run(
            #[inline(always)]
            |_| {
                let (mut start, mut next) = (0, 0);
                for line in self.lines() {
                    self.format.decode(line, start, &mut numbers);
                    start += self.line_range;
                    while let Some(number) = self.overflow.get(next).filter(|&number| number < start) {
                        numbers.push(number);
                        next += 1;
                    }
                }
            },
        );
        Ok(numbers)
    }

    /// The numbers, in order. It is slower than [`Self::numbers`], but cannot fail for want of memory.
    pub fn iter(&self) -> impl Iterator<Item = u64> {
        let in_lines = self.lines().iter().zip(0..).flat_map(|(line, index)| {
            let mut numbers = ArrayVec::<u64, 128>::new();
            self.format.decode(line, index * self.line_range, &mut numbers);
            numbers
        });
        let (mut in_lines, mut next) = (in_lines.peekable(), 0);
        std::iter::from_fn(move || {
            let spilt = self.overflow.get(next);
            in_lines.next_if(|&number| spilt.is_none_or(|spilt| number <= spilt)).or_else(|| {
                next += 1;
                spilt
            })
        })
    }

    /// A shard of `lines` lines that holds sorted `numbers`, which are below `range`.
    pub fn of(range: u64, lines: usize, numbers: &[u64]) -> Result<Self> {
        Self::with_format(range, LineFormat::best(line_range(range, lines)), lines, numbers)
    }

    fn with_format(range: u64, format: LineFormat, lines: usize, numbers: &[u64]) -> Result<Self> {
        let (line_range, width) = (line_range(range, lines), Overflow::width(range));
        let (mut block, mut overflow) =
            (boxed::zeroed::<Line>(lines)?, boxed::room_for::<u8>(numbers.len() * width + 8)?);
        Kernel::best().run(
            #[inline(always)]
            |_| {
                let (mut start, mut rest) = (0, numbers);
                for line in &mut block {
                    let in_line = |number: &u64| *number < start + line_range;
                    let (held, later) =
                        rest.split_at(rest[..rest.len().min(format.slots.into())].partition_point(in_line));
                    (*line, rest) = (format.encode(held, start), later);
                    while let Some((number, later)) = rest.split_first().filter(|(number, _)| in_line(number))
                    {
                        overflow.extend_from_slice(&number.to_le_bytes());
                        overflow.truncate(overflow.len() + width - 8);
                        rest = later;
                    }
                    start += line_range;
                }
            },
        );
        let overflow = Overflow::from_packed(range, &overflow)?;
        Ok(Self { lines: Some(block), overflow, line_range, entries: numbers.len() as u32, format })
    }

    /// Lays the numbers out anew, in `lines` lines. A failure changes nothing.
    pub fn rebuild(&mut self, range: u64, lines: usize) -> Result<()> {
        Self::of(range, lines, &self.numbers()?).map(|shard| *self = shard)
    }

    /// The lines to keep when only `entries` numbers are left.
    pub fn lines_after_shrinking(&self, entries: u64, range: u64) -> usize {
        if entries * 100 >= self.slots() * SHRINK_BELOW_LOAD {
            return self.lines().len();
        }
        whole_class(lines_for(entries, range, LOAD_AFTER_SHRINKING)).min(self.lines().len())
    }

    /// Gives memory back if enough numbers have gone.
    #[inline(always)]
    pub fn shrink(&mut self, range: u64) {
        if self.is_sparse_with(self.entries) {
            self.take_fewer_lines(range);
        }
    }

    #[inline(always)]
    pub fn is_sparse_with(&self, entries: u32) -> bool {
        u64::from(entries) * 100 < self.slots() * SHRINK_BELOW_LOAD
    }

    fn take_fewer_lines(&mut self, range: u64) {
        let lines = self.lines_after_shrinking(self.entries.into(), range);
        if self.entries == 0 {
            *self = Self::default();
        } else if lines < self.lines().len() {
            // If no smaller block can be had, the larger one will do.
            let _ = self.rebuild(range, lines);
        }
    }

    /// A shard from stored parts, with the number of distinct numbers in it. It checks all that the
    /// other functions rely on, and that no number is there more than `most_copies` times. `None`
    /// means that they are damaged, and an error that there is no memory.
    pub(super) fn from_parts(
        range: u64,
        remainder_bits: u8,
        lines: Box<[Line]>,
        overflow: Overflow,
        most_copies: u32,
    ) -> Result<Option<(Self, u64)>> {
        let line_range = line_range(range, lines.len());
        let format = LineFormat::new(line_range, remainder_bits);
        let Some(format) = format.filter(|format| lines.iter().all(|line| format.is_well_formed(line)))
        else {
            return Ok(None);
        };
        let stored = Self { lines: Some(lines), overflow, line_range, entries: 0, format };
        let (numbers, most_copies) = (stored.numbers()?, most_copies as usize);
        let sound = (1..=MOST_ENTRIES as usize).contains(&numbers.len())
            && numbers.is_sorted()
            && numbers.last() < Some(&range)
            && numbers.iter().zip(numbers.iter().skip(most_copies)).all(|(number, later)| number != later);
        if !sound {
            return Ok(None);
        }
        let distinct = 1 + numbers.windows(2).filter(|pair| pair[0] != pair[1]).count() as u64;
        // The same numbers always give the same bytes.
        let shard = Self::with_format(range, format, stored.lines().len(), &numbers)?;
        let same = shard.lines == stored.lines && shard.overflow.packed() == stored.overflow.packed();
        Ok(same.then_some((shard, distinct)))
    }

    pub fn duplicate(&self) -> Result<Self> {
        Ok(Self {
            lines: self.lines.as_deref().map(boxed::copy).transpose()?,
            overflow: self.overflow.duplicate()?,
            ..*self
        })
    }

    pub fn defragment(&mut self, mover: &mut impl Mover) {
        if self.lines.is_some() {
            self.lines = self.lines.take().map(|lines| mover.shift(lines));
            self.overflow.defragment(mover);
        }
    }
}
