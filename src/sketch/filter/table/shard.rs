//! A sorted list of a few thousand numbers, whose memory follows their count.
//!
//! The range of the numbers is divided evenly among the lines. A line holds the lowest numbers of its
//! part, and any more go to the overflow. So nearly every lookup reads just one line: it goes on to
//! the overflow only if the line is full and has nothing higher.

use bytemuck::Zeroable;

use super::line::{Line, LineFormat, Position};
use super::overflow::Overflow;
use crate::base::block::Mover;
use crate::base::boxed;
use crate::base::cache::{self, LINE_BYTES};
use crate::base::cost::size_class;
use crate::base::cpu::Kernel;
use crate::base::error::Result;

/// Loads are in hundredths of the lines' slots. Past 100 a shard grows. About 6% of its numbers
/// are in the overflow by then.
pub const PLANNED_LOAD: u64 = 95;
const SHRINK_BELOW_LOAD: u64 = 66;
const LOAD_AFTER_SHRINKING: u64 = 88;
/// Only items that were chosen for a known seed can crowd a shard like this.
pub const MOST_ENTRIES: u32 = 1 << 20;

/// All zeros is an empty shard, so a large layer's shards take no memory until they are used.
#[derive(Debug, Default, Zeroable)]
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
}

impl Spot {
    /// A number whose line has yet to be worked out.
    #[inline(always)]
    pub fn unplaced(number: u64) -> Self {
        Self { number, line: 0, offset: 0 }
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
    pub(super) fn lines(&self) -> &[Line] {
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
    fn slots(&self) -> u64 {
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
        Spot { number, line: (number / range) as usize, offset: number % range }
    }

    #[inline(always)]
    pub fn prefetch(&self, spot: Spot) {
        cache::prefetch(bytemuck::cast_slice::<_, u8>(self.lines()), spot.line.wrapping_mul(LINE_BYTES));
    }

    /// Prefetches the overflow if a write at the spot would need it. The line should have arrived.
    #[inline(always)]
    pub fn prefetch_overflow(&self, spot: Spot) {
        if self.lines().get(spot.line).is_some_and(|line| self.format.is_full(line)) {
            self.overflow.prefetch(spot.line, self.lines().len());
        }
    }

    #[inline(always)]
    fn overflow_rank(&self, number: u64, spot: Spot) -> usize {
        self.overflow.rank(number, spot.line, self.lines().len())
    }

    #[inline(always)]
    pub fn contains(&self, kernel: Kernel, spot: Spot) -> bool {
        let Some(line) = self.lines().get(spot.line) else { return false };
        let Position { index, copies } = self.format.find(kernel, line, spot.offset);
        if index == self.format.slots.into() {
            return self.overflow.get(self.overflow_rank(spot.number, spot)) == Some(spot.number);
        }
        copies > 0
    }

    #[inline(always)]
    pub fn find(&self, kernel: Kernel, spot: Spot) -> Found {
        let Some(line) = self.lines().get(spot.line) else {
            return Found { in_line: Position { index: 0, copies: 0 }, in_overflow: None, copies: 0 };
        };
        let in_line = self.format.find(kernel, line, spot.offset);
        let mut found = Found { in_line, in_overflow: None, copies: in_line.copies };
        if in_line.index + in_line.copies == self.format.slots.into() {
            let first = self.overflow_rank(spot.number, spot);
            found.copies +=
                (first..).take_while(|&at| self.overflow.get(at) == Some(spot.number)).count() as u32;
            found.in_overflow = Some(first);
        }
        found
    }

    /// Adds a number to a shard that has lines. `admit` is asked before more memory is taken.
    #[inline(always)]
    pub fn insert(&mut self, spot: Spot, found: Found, admit: impl FnOnce(u64) -> Result<()>) -> Result<()> {
        let format = self.format;
        if format.is_full(self.line_mut(spot)) {
            let extra =
                self.overflow.bytes_for(self.overflow.len() + 1).saturating_sub(self.overflow.bytes());
            if extra > 0 {
                admit(extra as u64)?;
            }
            if let Some(index) = found.in_overflow {
                return self.overflow.insert(index, spot.number).map(|()| self.entries += 1);
            }
            let last = format.last(self.line_mut(spot));
            let pushed_out = spot.number - spot.offset + last;
            self.overflow.insert(self.overflow_rank(pushed_out, spot), pushed_out)?;
            format.flip_last(self.line_mut(spot), u32::from(format.slots) - 1, last);
        }
        format.insert(self.line_mut(spot), found.in_line.index, spot.offset);
        self.entries += 1;
        Ok(())
    }

    /// Removes one copy of a number that was found.
    #[inline(always)]
    pub fn remove(&mut self, spot: Spot, found: Found) {
        self.entries -= 1;
        if let Some(index) = found.in_overflow.filter(|_| found.copies > found.in_line.copies) {
            return self.overflow.remove(index);
        }
        let (format, start) = (self.format, spot.number - spot.offset);
        let was_full = format.is_full(self.line_mut(spot));
        format.remove(self.line_mut(spot), found.in_line.index, spot.offset);
        if was_full {
            let first = self.overflow_rank(start, spot);
            if let Some(next) = self.overflow.get(first).filter(|next| next - start < self.line_range) {
                format.flip_last(self.line_mut(spot), u32::from(format.slots) - 1, next - start);
                self.overflow.remove(first);
            }
        }
    }

    /// Visits the numbers in order.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(u64)) {
        let (mut start, mut next) = (0, 0);
        for line in self.lines() {
            self.format.for_each(
                line,
                #[inline(always)]
                |offset| visit(start + offset),
            );
            start += self.line_range;
            while let Some(number) = self.overflow.get(next).filter(|&number| number < start) {
                visit(number);
                next += 1;
            }
        }
    }

    /// Lays the numbers that `keep` accepts out anew, in `lines` lines. A failure changes nothing.
    pub fn rebuild(&mut self, range: u64, lines: usize, mut keep: impl FnMut(u64) -> bool) -> Result<()> {
        let (line_range, width) = (line_range(range, lines), Overflow::width(range));
        let (format, mut block) = (LineFormat::best(line_range), boxed::zeroed::<Line>(lines)?);
        let (mut overflow, mut entries) = (Vec::with_capacity(self.overflow.bytes()), 0);
        Kernel::best().run(
            #[inline(always)]
            |_| {
                let (mut line, mut start, mut len) = (0, 0, 0);
                self.for_each(
                    #[inline(always)]
                    |number| {
                        if !keep(number) {
                            return;
                        }
                        while number - start >= line_range {
                            (line, start, len) = (line + 1, start + line_range, 0);
                        }
                        if len < format.slots.into() {
                            format.flip_last(&mut block[line], len, number - start);
                        } else {
                            overflow.extend_from_slice(&number.to_le_bytes()[..width]);
                        }
                        (len, entries) = (len + 1, entries + 1);
                    },
                );
            },
        );
        let overflow = Overflow::from_packed(range, &overflow)?;
        *self = Self { lines: (entries > 0).then_some(block), overflow, line_range, entries, format };
        Ok(())
    }

    /// Gives memory back if enough numbers have gone.
    #[inline(always)]
    pub fn shrink(&mut self, range: u64) {
        if u64::from(self.entries) * 100 < self.slots() * SHRINK_BELOW_LOAD {
            self.take_fewer_lines(range);
        }
    }

    fn take_fewer_lines(&mut self, range: u64) {
        let lines = whole_class(lines_for(self.entries.into(), range, LOAD_AFTER_SHRINKING));
        if lines < self.lines().len() || self.entries == 0 {
            // If no smaller block can be had, the larger one will do.
            let _ = self.rebuild(range, lines, |_| true);
        }
    }

    /// A shard from stored parts, with the number of distinct numbers in it. It checks all that the
    /// other functions rely on, and that no number is there more than `most_copies` times.
    pub(super) fn from_parts(
        range: u64,
        remainder_bits: u8,
        lines: Box<[Line]>,
        overflow: Overflow,
        most_copies: u32,
    ) -> Option<(Self, u64)> {
        let line_range = line_range(range, lines.len());
        let format = LineFormat::new(line_range, remainder_bits)?;
        let (mut start, mut next, mut sound) = (0, 0, true);
        let (mut last, mut copies, mut entries, mut distinct) = (None, 0, 0, 0);
        Kernel::best().run(
            #[inline(always)]
            |_| {
                for line in &lines {
                    let end = (start + line_range).min(range);
                    let mut check = |number: u64| {
                        copies = if last == Some(number) { copies + 1 } else { 1 };
                        sound &=
                            last <= Some(number) && (start..end).contains(&number) && copies <= most_copies;
                        (last, entries, distinct) =
                            (Some(number), entries + 1, distinct + u64::from(copies == 1));
                    };
                    format.for_each(
                        line,
                        #[inline(always)]
                        |offset| check(start.wrapping_add(offset)),
                    );
                    while let Some(number) =
                        overflow.get(next).filter(|&number| number < end && format.is_full(line))
                    {
                        check(number);
                        next += 1;
                    }
                    sound &= format.is_well_formed(line);
                    start += line_range;
                }
            },
        );
        let sound = sound && next == overflow.len() && (1..=MOST_ENTRIES).contains(&entries);
        sound.then_some((Self { lines: Some(lines), overflow, line_range, entries, format }, distinct))
    }

    pub fn defragment(&mut self, mover: &mut impl Mover) {
        if self.lines.is_some() {
            self.lines = self.lines.take().map(|lines| mover.shift(lines));
            self.overflow.defragment(mover);
        }
    }
}
