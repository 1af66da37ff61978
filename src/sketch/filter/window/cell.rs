//! One shard of a window: numbers whose low three bits are a tag for the slice of their last add.

use bytemuck::Zeroable;
use bytes::{Buf, BufMut};

use crate::base::cpu::Kernel;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::memory::boxed;
use crate::base::memory::cache::LINE_BYTES;
use crate::sketch::filter::slices::first_live;
use crate::sketch::filter::table::admit;
use crate::sketch::filter::table::layer::{Cell, Extra};
use crate::sketch::filter::table::shard::{self, OpenLine, Shard, Spot};

pub const TAGS: u64 = 8;
const TAG_MASK: u64 = TAGS - 1;

/// The slices that a shard's entries lie between. They span at most [`TAGS`], so a tag names one.
#[derive(Clone, Copy, Debug, Default, Zeroable)]
pub struct Span(u64);

impl Span {
    #[inline(always)]
    fn new(oldest: u64, newest: u64) -> Self {
        Self(oldest * TAGS + (newest - oldest))
    }

    #[inline(always)]
    fn oldest(self) -> u64 {
        self.0 / TAGS
    }

    #[inline(always)]
    pub fn newest(self) -> u64 {
        self.oldest() + self.0 % TAGS
    }

    /// The slice that a number's tag names.
    #[inline(always)]
    fn slice_of(self, number: u64) -> u64 {
        self.oldest() + (number.wrapping_sub(self.oldest()) & TAG_MASK)
    }
}

impl Extra for Span {
    const MOST_COPIES: u32 = 1;

    fn bytes(&self) -> u64 {
        0
    }

    fn put(&self, out: &mut Vec<u8>) {
        out.put_u64_le(self.0);
    }

    fn duplicate(&self) -> Result<Self> {
        Ok(*self)
    }

    fn take(input: &mut &[u8], shard: &Shard, _: u64) -> Result<Self> {
        let (span, numbers) = (Self(input.try_get_u64_le()?), shard.numbers()?);
        let sound = numbers.iter().all(|&number| span.slice_of(number) <= span.newest())
            && numbers.is_sorted_by(|a, b| a / TAGS < b / TAGS);
        sound.then_some(span).ok_or(Error::Damaged("an entry of the window is out of place"))
    }
}

/// An item's number without its tag, and the slice of its last add.
pub type Dated = (u64, u64);

impl Cell<Span> {
    /// Adds a new item in `slice` if that only changes its line, and says whether it did.
    #[inline(always)]
    pub fn put_quickly(&mut self, kernel: Kernel, spot: Spot, slice: u64) -> bool {
        let (shard, oldest) = (&mut self.shard, self.extra.oldest());
        if shard.is_full()
            || shard.entries >= shard::MOST_ENTRIES
            || shard.entries == 0
            || slice.wrapping_sub(oldest) >= TAGS
        {
            return false;
        }
        let Some(line @ OpenLine { copies: 0, .. }) = shard.open_line(kernel, spot.with_tag(0), TAG_MASK)
        else {
            return false;
        };
        line.insert(slice & TAG_MASK);
        self.extra = Span::new(oldest, slice);
        true
    }

    /// The slice in which the spot's item was last added, expired or not.
    #[inline(always)]
    pub fn last_add(&self, kernel: Kernel, spot: Spot) -> Option<u64> {
        let found = self.shard.find_ignoring(kernel, spot.with_tag(0), TAG_MASK);
        let slice = self.extra.slice_of(self.shard.tag(spot, found));
        (found.copies > 0).then_some(slice)
    }

    #[inline(always)]
    pub fn has_expired_entries(&self, slice: u64) -> bool {
        self.shard.entries > 0 && self.extra.oldest() < first_live(slice)
    }

    /// The entries that are live in `slice`, in order.
    pub fn live(&self, slice: u64) -> impl Iterator<Item = Dated> {
        let dated = self.shard.iter().map(|number| (number & !TAG_MASK, self.extra.slice_of(number)));
        dated.filter(move |entry| entry.1 >= first_live(slice))
    }

    /// A cell of sorted entries, which must all be live in one slice.
    pub fn of(range: u64, entries: &[Dated]) -> Result<Self> {
        let slices = || entries.iter().map(|entry| entry.1);
        let Some((oldest, newest)) = slices().min().zip(slices().max()) else { return Ok(Self::default()) };
        let mut numbers = boxed::room_for(entries.len())?;
        numbers.extend(entries.iter().map(|(number, slice)| number | slice & TAG_MASK));
        let lines = shard::whole_class(shard::lines_for(numbers.len() as u64, range, shard::PLANNED_LOAD));
        Ok(Self { shard: Shard::of(range, lines, &numbers)?, extra: Span::new(oldest, newest) })
    }

    /// Drops the entries that have expired in `slice`. The lines stay unless far fewer will do.
    #[inline(never)]
    pub fn sweep(&mut self, range: u64, slice: u64) -> Result<()> {
        let (span, first) = (self.extra, first_live(slice));
        let mut numbers = if span.newest() < first { Vec::new() } else { self.shard.numbers()? };
        let mut kept = 0;
        for index in 0..numbers.len() {
            numbers[kept] = numbers[index];
            kept += usize::from(span.slice_of(numbers[index]) >= first);
        }
        *self = match &numbers[..kept] {
            [] => Self::default(),
            numbers => {
                let shard = Shard::of(range, self.shard.lines_after_shrinking(kept as u64, range), numbers)?;
                Self { shard, extra: Span::new(first.max(span.oldest()), span.newest()) }
            }
        };
        Ok(())
    }

    /// Notes that the spot's item is added in `slice`, the window's latest. Returns the slice of its
    /// last add, if it had an entry. If it has none and the shard is full, `next_lines` says how many lines
    /// the shard grows to, if any. `held` is the size of the whole window, for the memory guard.
    #[inline(always)]
    pub fn put(
        &mut self,
        kernel: Kernel,
        spot: Spot,
        (range, slice): (u64, u64),
        held: u64,
        env: &dyn Env,
        next_lines: impl FnOnce(&Shard) -> Option<usize>,
    ) -> Result<Option<u64>> {
        // Tags are reused every eight slices, so expired entries must go before theirs is used again.
        if self.has_expired_entries(slice) && (self.shard.is_full() || slice - self.extra.oldest() >= TAGS) {
            self.sweep(range, slice)?;
        }
        let mut spot = self.shard.refresh(spot).with_tag(0);
        let mut found = self.shard.find_ignoring(kernel, spot, TAG_MASK);
        let oldest = if self.shard.entries > 0 { self.extra.oldest() } else { slice };
        let last = (found.copies > 0).then(|| self.extra.slice_of(self.shard.tag(spot, found)));
        match last {
            Some(last) if last == slice => {}
            Some(last) => self.shard.flip_tag(spot, found, (last ^ slice) & TAG_MASK),
            None if self.shard.entries >= shard::MOST_ENTRIES => return Err(Error::Full),
            None => {
                if let Some(lines) = self.shard.is_full().then(|| next_lines(&self.shard)).flatten() {
                    admit(env, (lines * LINE_BYTES) as u64, held)?;
                    self.shard.rebuild(range, lines)?;
                    spot = self.shard.refresh(spot);
                    found = self.shard.find_ignoring(kernel, spot, TAG_MASK);
                }
                self.shard.insert(kernel, spot.with_tag(slice & TAG_MASK), found, |_| Ok(()))?;
            }
        }
        self.extra = Span::new(oldest, slice);
        Ok(last)
    }
}
