//! One cache line as a sorted list of numbers.
//!
//! A number's high bits choose a bucket, and only its low bits, the remainder, are stored:
//!
//! ```text
//! bit 0                                                                      bit 511
//! +---------------------------------------+--------------------------------+------+
//! | header: a 1 for each number, and a 0  | the remainders, in order       | zeros|
//! | at the end of each bucket             |                                |      |
//! +---------------------------------------+--------------------------------+------+
//! ```
//!
//! So the number at `index` has its header bit at `index + bucket`. An empty line is all zeros.

use std::hint::select_unpredictable;

use bytemuck::Zeroable;
use wide::u8x16;

use super::shift::{mask_from, shift};
use crate::base::cpu::Kernel;
use crate::base::memory::cache::LINE_BYTES;

pub type Line = [u8; LINE_BYTES];
/// A line as little-endian words.
type Words = [u64; 8];

/// The header must leave one bit of a `u128` free.
const MOST_HEADER_BITS: u64 = 127;
/// One load from any bit offset gives this many bits.
const WINDOW_BITS: u32 = 56;
/// A bucket of this many numbers is never too long. Where one load has fewer, each gets a load of its own.
const FEWEST_COMPARED: u32 = 3;

/// How the lines of a shard are divided.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Zeroable)]
pub struct LineFormat {
    pub remainder_bits: u8,
    header_bits: u8,
    /// The most numbers that a line holds.
    pub slots: u8,
}

/// Where a number is in a line, or would be.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    /// How many numbers are lower.
    pub index: u32,
    /// How many are equal.
    pub copies: u32,
}

/// `FIELD_ONES[bits]` has a 1 in each field of that width that fits in a word.
static FIELD_ONES: [u64; 64] = {
    let (mut table, mut bits) = ([0; 64], 1);
    while bits < 64 {
        table[bits] = (u64::MAX >> (64 % bits)) / ((1 << bits) - 1);
        bits += 1;
    }
    table
};

/// `HEADER_MASKS[bits]` has that many low ones. A load is quicker than a shift of two words.
static HEADER_MASKS: [u128; 128] = {
    let (mut table, mut bits) = ([0; 128], 0);
    while bits < 128 {
        table[bits] = (1 << bits) - 1;
        bits += 1;
    }
    table
};

#[inline(always)]
fn low_bits(count: u32) -> u64 {
    (1 << (count % 64)) - 1
}

#[inline(always)]
fn words(line: &Line) -> Words {
    bytemuck::cast::<_, Words>(*line).map(u64::from_le)
}

/// At least [`WINDOW_BITS`] bits from `offset` on, or all up to the line's end.
#[inline(always)]
fn bits_at(line: &Line, offset: u32) -> u64 {
    let byte = (offset as usize / 8).min(LINE_BYTES - 8);
    line[byte..]
        .first_chunk()
        .map_or(0, |word| u64::from_le_bytes(*word).wrapping_shr(offset - 8 * byte as u32))
}

/// Flips at most [`WINDOW_BITS`] bits from `offset` on.
#[inline(always)]
fn flip_bits(line: &mut Line, offset: u32, bits: u64) {
    let byte = (offset as usize / 8).min(LINE_BYTES - 8);
    if let Some(word) = line[byte..].first_chunk_mut() {
        *word = (u64::from_le_bytes(*word) ^ bits.wrapping_shl(offset - 8 * byte as u32)).to_le_bytes();
    }
}

#[inline(always)]
fn flip_header(line: &mut Line, bits: u128) {
    if let Some(header) = line.first_chunk_mut() {
        *header = (u128::from_le_bytes(*header) ^ bits).to_le_bytes();
    }
}

impl LineFormat {
    /// The format with this width of remainders, for numbers below `range`.
    pub fn new(range: u64, remainder_bits: u8) -> Option<Self> {
        let width =
            Some(u64::from(remainder_bits)).filter(|&width| (3..=WINDOW_BITS.into()).contains(&width))?;
        let buckets = ((range - 1) >> width) + 1;
        let slots = MOST_HEADER_BITS.checked_sub(buckets)?.min((512 - buckets) / (width + 1));
        (slots >= 4).then_some(Self {
            remainder_bits,
            header_bits: (buckets + slots) as u8,
            slots: slots as u8,
        })
    }

    /// The format in which a line holds the most numbers below `range`.
    pub fn best(range: u64) -> Self {
        let narrowest = (u64::BITS - (range - 1).leading_zeros()).saturating_sub(7).max(3) as u8;
        // Of two that hold as many, the one with more buckets has fewer remainders to compare.
        let formats = (narrowest..narrowest + 4).rev().filter_map(|bits| Self::new(range, bits));
        formats.max_by_key(|format| format.slots).expect("a range of up to 2^62 has a format")
    }

    #[inline(always)]
    fn width(self) -> u32 {
        u32::from(self.remainder_bits) % 64
    }

    #[inline(always)]
    fn offset(self, index: u32) -> u32 {
        u32::from(self.header_bits) + index * self.width()
    }

    #[inline(always)]
    fn header(self, line: &Line) -> u128 {
        let [low, high, ..] = words(line);
        (u128::from(high) << 64 | u128::from(low)) & HEADER_MASKS[usize::from(self.header_bits) % 128]
    }

    #[inline(always)]
    pub fn remainder(self, line: &Line, index: u32) -> u64 {
        bits_at(line, self.offset(index)) & low_bits(self.width())
    }

    #[inline(always)]
    pub fn len(self, line: &Line) -> u32 {
        self.header(line).count_ones()
    }

    #[inline(always)]
    pub fn is_full(self, line: &Line) -> bool {
        self.len(line) == self.slots.into()
    }

    /// The index of a bucket's first number, and how many it has. That count is capped at the width
    /// of a load.
    #[inline(always)]
    fn bucket(self, kernel: Kernel, line: &Line, bucket: u32) -> (u32, u32) {
        let [low, high, ..] = words(line);
        // A bucket starts at bit 0, and after each 0.
        let starts = !low << 1 | 1;
        let in_low_word = starts.count_ones();
        let start = select_unpredictable(
            bucket < in_low_word,
            kernel.nth_one(starts, bucket),
            64 + kernel.nth_one(!(high << 1 | low >> 63), bucket.wrapping_sub(in_low_word)),
        );
        (start - bucket, bits_at(line, start % 128).trailing_ones())
    }

    /// Whether the line has the number, and whether the overflow may have it instead.
    #[inline(always)]
    pub fn probe(self, kernel: Kernel, line: &Line, number: u64) -> (bool, bool) {
        let (width, remainder) = (self.width(), number & low_bits(self.width()));
        let (first, len) = self.bucket(kernel, line, (number >> width) as u32);
        if width > WINDOW_BITS / FEWEST_COMPARED || len * width > WINDOW_BITS {
            let Position { index, copies } = self.find(kernel, line, number, 0);
            return (copies > 0, index == self.slots.into());
        }
        // Subtracting 1 from each field sets the top bit of one that was all zeros.
        let ones = FIELD_ONES[width as usize];
        let differs = bits_at(line, self.offset(first)) ^ (remainder * ones);
        let equal = differs.wrapping_sub(ones) & !differs & ones << (width - 1) & low_bits(len * width);
        (equal != 0, first + len == self.slots.into())
    }

    /// Remainders are compared without the low bits in `ignored`.
    #[inline(always)]
    pub fn find(self, kernel: Kernel, line: &Line, number: u64, ignored: u64) -> Position {
        match self.find_quickly(kernel, line, number, ignored) {
            (position, false) => position,
            _ => self.find_slowly(
                line,
                self.bucket(kernel, line, (number >> self.width()) as u32).0,
                number,
                ignored,
            ),
        }
    }

    /// Also returns whether the bucket is too long for this, in which case the position means nothing.
    #[inline(always)]
    pub fn find_quickly(self, kernel: Kernel, line: &Line, number: u64, ignored: u64) -> (Position, bool) {
        let (width, remainder) = (self.width(), number & low_bits(self.width()));
        let (first, len) = self.bucket(kernel, line, (number >> width) as u32);
        if width > WINDOW_BITS / FEWEST_COMPARED {
            let mut position = Position { index: first, copies: 0 };
            for at in 0..FEWEST_COMPARED {
                let stored = self.remainder(line, first + at) & !ignored;
                position.index += u32::from((at < len) & (stored < remainder));
                position.copies += u32::from((at < len) & (stored == remainder));
            }
            return (position, len > FEWEST_COMPARED);
        }
        // All of the bucket's remainders are compared at once. Each field's top bit is set before a
        // subtraction, so that no borrow crosses into the next field.
        let ones = FIELD_ONES[width as usize];
        let (tops, stored, wanted) =
            (ones << (width - 1), bits_at(line, self.offset(first)) & !(ignored * ones), remainder * ones);
        let (differs, in_bucket) = (stored ^ wanted, tops & low_bits(len * width));
        let lower = !stored & wanted | !differs & !(stored | tops).wrapping_sub(wanted & !tops);
        let equal = !((differs | tops).wrapping_sub(ones) | differs);
        let (index, copies) = (first + (lower & in_bucket).count_ones(), (equal & in_bucket).count_ones());
        (Position { index, copies }, len * width > WINDOW_BITS)
    }

    /// For a long bucket, whose numbers start at the index `first`.
    #[inline(always)]
    fn find_slowly(self, line: &Line, first: u32, number: u64, ignored: u64) -> Position {
        let (bucket, remainder) = ((number >> self.width()) as u32, number & low_bits(self.width()));
        let mut position = Position { index: first, copies: 0 };
        for index in first..first + (self.header(line) >> (first + bucket)).trailing_ones() {
            position.index += u32::from(self.remainder(line, index) & !ignored < remainder);
            position.copies += u32::from(self.remainder(line, index) & !ignored == remainder);
        }
        position
    }

    /// The header's bits from the number's own on, and that bit.
    #[inline(always)]
    fn header_from(self, line: &Line, index: u32, number: u64) -> (u128, u128) {
        let below = HEADER_MASKS[(index + (number >> self.width()) as u32) as usize % 128];
        (self.header(line) & !below, below + 1)
    }

    /// The line must have room, and `index` must be the number's place.
    #[inline(always)]
    pub fn insert(self, kernel: Kernel, line: &mut Line, index: u32, number: u64) {
        let (width, offset, (header, bit)) =
            (self.width(), self.offset(index), self.header_from(line, index, number));
        shift::<true>(kernel, line, offset, width);
        flip_header(line, header ^ (header << 1 | bit));
        flip_bits(line, offset, number & low_bits(width));
    }

    /// `number` must be at `index`.
    #[inline(always)]
    pub fn remove(self, kernel: Kernel, line: &mut Line, index: u32, number: u64) {
        let (header, bit) = self.header_from(line, index, number);
        shift::<false>(kernel, line, self.offset(index), self.width());
        flip_header(line, header ^ (header ^ bit) >> 1);
    }

    /// Puts a number into the line's last slot, or takes it out. That moves no other.
    #[inline(always)]
    pub fn flip_last(self, line: &mut Line, number: u64) {
        let index = u32::from(self.slots) - 1;
        flip_header(line, 1 << ((index + (number >> self.width()) as u32) % 128));
        self.flip_remainder(line, index, number & low_bits(self.width()));
    }

    #[inline(always)]
    pub fn flip_remainder(self, line: &mut Line, index: u32, bits: u64) {
        flip_bits(line, self.offset(index), bits);
    }

    /// The highest number of a full line.
    #[inline(always)]
    pub fn last(self, line: &Line) -> u64 {
        let index = u32::from(self.slots) - 1;
        u64::from(127 - self.header(line).leading_zeros() - index) << self.width()
            | self.remainder(line, index)
    }

    /// Appends the line's numbers, with `start` added to each.
    #[inline(always)]
    pub fn decode(self, line: &Line, start: u64, out: &mut impl Extend<u64>) {
        let (header, width, mut offset) = (self.header(line), self.width(), self.offset(0));
        let mut bucket_at_bit_0 = 0u64;
        for mut word in [header as u64, (header >> 64) as u64] {
            out.extend((0..word.count_ones()).map(
                #[inline(always)]
                |_| {
                    let bucket = bucket_at_bit_0.wrapping_add(word.trailing_zeros().into());
                    let number = bucket << width | bits_at(line, offset) & low_bits(width);
                    (word, offset, bucket_at_bit_0) =
                        (word & (word - 1), offset + width, bucket_at_bit_0.wrapping_sub(1));
                    start.wrapping_add(number)
                },
            ));
            bucket_at_bit_0 = bucket_at_bit_0.wrapping_add(64);
        }
    }

    /// A line of sorted numbers that fit in it, with `start` taken from each.
    #[inline(always)]
    pub fn encode(self, numbers: &[u64], start: u64) -> Line {
        // The padding takes the overhang of the last store.
        let (mut padded, width, mut offset) = ([0; 2 * LINE_BYTES], self.width(), self.offset(0));
        let (mut ones, mut pending) = ([0u8; 128], 0);
        for (index, number) in numbers.iter().map(|number| number - start).enumerate() {
            ones[(index + (number >> width) as usize) % 128] = u8::MAX;
            pending |= (number & low_bits(width)) << (offset % 8);
            padded[offset as usize / 8 % LINE_BYTES..][..8].copy_from_slice(&pending.to_le_bytes());
            (pending, offset) = (pending >> ((offset % 8 + width) & !7), offset + width);
        }
        let mut line = *padded.first_chunk().unwrap_or(&[0; LINE_BYTES]);
        let header =
            ones.as_chunks().0.iter().map(|&bytes| u128::from(u8x16::from_array(bytes).to_bitmask()));
        flip_header(&mut line, header.rfold(0, |later, bits| later << 16 | bits));
        line
    }

    /// Whether a stored line has no more numbers than fit, and nothing after them.
    pub fn is_well_formed(self, line: &Line) -> bool {
        self.len(line) <= self.slots.into()
            && words(line)
                .iter()
                .zip(mask_from(self.offset(self.len(line))))
                .all(|(word, mask)| word & mask == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_keeps_a_line_equal_to_a_sorted_list() {
        let mut random = fastrand::Rng::with_seed(8);
        for kernel in Kernel::available() {
            for _ in 0..600 {
                let most = 1 << random.u32(..=62);
                let range = random.u64(1..=most);
                let (format, mut line, mut list) = (LineFormat::best(range), [0; LINE_BYTES], Vec::new());
                // Crowded numbers make the long buckets that take the slow path.
                let spread = if random.bool() { range } else { range.div_ceil(20) };
                for _ in 0..300 {
                    let number = random.choice(&list).copied().filter(|_| random.u8(..3) == 0);
                    let number = number.unwrap_or_else(|| range - 1 - random.u64(..spread));
                    let Position { index, copies } = format.find(kernel, &line, number, 0);
                    assert_eq!(index as usize, list.partition_point(|&other| other < number));
                    assert_eq!(copies as usize, list.iter().filter(|&&other| other == number).count());
                    assert_eq!(format.probe(kernel, &line, number).0, copies > 0);
                    if copies > 0 && random.bool() {
                        format.remove(kernel, &mut line, index, list.remove(index as usize));
                    } else if !format.is_full(&line) {
                        format.insert(kernel, &mut line, index, number);
                        list.insert(index as usize, number);
                    } else {
                        assert_eq!(Some(&format.last(&line)), list.last());
                    }
                }
                let mut decoded = Vec::new();
                format.decode(&line, 0, &mut decoded);
                assert_eq!(format.encode(&list, 0), line);
                assert_eq!((decoded, format.is_well_formed(&line)), (list, true));
            }
        }
    }
}
