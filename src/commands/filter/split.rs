//! The one string of a bulk command as items, and their answers as a bitmap.

use std::num::NonZeroUsize;

use bitvec::prelude::*;
use memchr::{memchr_iter, memchr2};

use crate::base::error::{Error, Result};
use crate::base::text;
use crate::sketch::filter::Filter;

/// With these limits a call takes about a second at most.
const MAX_ITEMS: usize = 5_000_000;
/// The items of a call times the cache lines that each touches.
const MAX_PROBES: usize = 100_000_000;

const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split<'a> {
    Lines,
    Width(NonZeroUsize),
    /// The size of each item, little-endian.
    Lengths(&'a [[u8; 4]]),
}

/// The data of a bulk command, checked. Each line or record has a place in the reply's bitmap. An empty
/// line has one too, though it is no item. An empty record is an item.
#[derive(Clone, Copy, Debug)]
pub struct Bulk<'a> {
    data: &'a [u8],
    split: Split<'a>,
    places: usize,
}

impl<'a> Bulk<'a> {
    pub fn new(data: &'a [u8], split: Split<'a>) -> Result<Self> {
        let places = match split {
            Split::Width(width) if data.len() % width == 0 => data.len() / width,
            Split::Width(width) => return Err(Error::UnevenWidth { length: data.len(), width: width.get() }),
            Split::Lengths(lengths) => match total(lengths) {
                sum if sum == data.len() as u64 => lengths.len(),
                sum => return Err(Error::UnevenLengths { length: data.len(), sum }),
            },
            // Fixed-width records are binary, and may start with any two bytes.
            Split::Lines if matches!(data, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) => return Err(Error::Utf16),
            Split::Lines => {
                let text = without_mark(data);
                let ends = memchr_iter(b'\n', text).count();
                let first_end = memchr2(b'\r', b'\n', text).map_or(&[][..], |at| &text[at..]);
                if matches!(first_end, [b'\r', next, ..] if *next != b'\n') {
                    return Err(Error::BareCarriageReturns);
                }
                ends + usize::from(text.last().is_some_and(|&last| last != b'\n'))
            }
        };
        Ok(Self { data, split, places })
    }

    /// Refuses a call that would block the server for long. `added` is how far the filter may grow.
    pub fn check_limit(&self, filter: Option<&impl Filter>, added: usize) -> Result<()> {
        let probes = |items: usize| filter.map_or(1, |filter| filter.probes_after(added.min(items) as u64));
        let fits = |items: usize| items <= MAX_ITEMS && items * probes(items) <= MAX_PROBES;
        if fits(self.places) {
            return Ok(());
        }
        let (mut most, mut too_many) = (0, self.places);
        while most + 1 < too_many {
            let middle = most.midpoint(too_many);
            if fits(middle) { most = middle } else { too_many = middle }
        }
        Err(Error::TooManyItems { most })
    }

    /// The option that splits data in this way. `LENGTHS` is followed by [`Self::lengths`].
    pub fn option(&self) -> String {
        match self.split {
            Split::Lines => "LINES".into(),
            Split::Width(width) => format!("WIDTH {width}"),
            Split::Lengths(_) => "LENGTHS".into(),
        }
    }

    pub fn lengths(&self) -> Option<&'a [u8]> {
        if let Split::Lengths(lengths) = self.split { Some(lengths.as_flattened()) } else { None }
    }

    pub fn data(&self) -> &'a [u8] {
        self.data
    }

    pub fn places(&self) -> usize {
        self.places
    }

    #[inline(always)]
    pub fn items(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.records(true)
    }

    #[inline(always)]
    fn records(&self, skips_empty_lines: bool) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let text = if matches!(self.split, Split::Lines) { without_mark(self.data) } else { self.data };
        Records {
            text,
            start: 0,
            split: self.split,
            line_ends: text::positions(text, *b"\n"),
            skips_empty_lines,
        }
    }

    /// The same call with only its first `items`.
    pub fn first(&self, items: usize) -> Self {
        let next = self.items().nth(items);
        let end = next.map_or(self.data.len(), |item| item.as_ptr().addr() - self.data.as_ptr().addr());
        let split = match self.split {
            Split::Lengths(lengths) => Split::Lengths(&lengths[..items.min(lengths.len())]),
            other => other,
        };
        let first = Self { data: &self.data[..end], split, places: 0 };
        Self { places: first.records(false).count(), ..first }
    }

    /// One bit for each place, most significant first, from one answer for each item.
    pub fn bitmap(&self, answers: &[bool]) -> Vec<u8> {
        if answers.len() == self.places {
            // The product gathers the low bit of each of eight bytes in its top byte.
            let pack = |eight| (u64::from_le_bytes(eight).wrapping_mul(0x8040_2010_0804_0201) >> 56) as u8;
            let (whole, rest) = bytemuck::cast_slice::<bool, u8>(answers).as_chunks();
            let last =
                (!rest.is_empty()).then(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
            return whole.iter().copied().chain(last).map(pack).collect();
        }
        let mut bitmap = vec![0; self.places.div_ceil(8)];
        let places = self.records(false).enumerate().filter(|(_, record)| !record.is_empty());
        for ((place, _), &answer) in places.zip(answers) {
            bitmap.view_bits_mut::<Msb0>().set(place, answer);
        }
        bitmap
    }
}

/// A type of its own, so that `next` is sure to be inlined.
struct Records<'a, E> {
    text: &'a [u8],
    start: usize,
    split: Split<'a>,
    line_ends: E,
    skips_empty_lines: bool,
}

impl<'a, E: Iterator<Item = usize>> Iterator for Records<'a, E> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let text = self.text;
        let len = match &mut self.split {
            Split::Width(width) => width.get(),
            Split::Lengths(lengths) => u32::from_le_bytes(*lengths.split_off_first()?) as usize,
            Split::Lines => loop {
                let end = self.line_ends.next().or((self.start < text.len()).then_some(text.len()))?;
                let line = &text[std::mem::replace(&mut self.start, end + 1)..end];
                let line = line.strip_suffix(b"\r").unwrap_or(line);
                if !(line.is_empty() && self.skips_empty_lines) {
                    return Some(line);
                }
            },
        };
        let record = text.get(self.start..)?.get(..len)?;
        self.start += len;
        Some(record)
    }
}

fn total(lengths: &[[u8; 4]]) -> u64 {
    lengths.iter().map(|&length| u64::from(u32::from_le_bytes(length))).sum()
}

fn without_mark(data: &[u8]) -> &[u8] {
    data.strip_prefix(UTF8_MARK).unwrap_or(data)
}
