//! One cache line as a sorted list of numbers.
//!
//! A number's high bits choose a bucket, and only its low bits, the remainder, are stored:
//!
//! ```text
//! bit 0                                                                      bit 511
//! +---------------------------------------+--------------------------------+------+
//! | header: a 1 for each number, and a 0  | the remainders, in order       | zeros|
//! | between one bucket and the next       |                                |      |
//! +---------------------------------------+--------------------------------+------+
//! ```
//!
//! So the number at `index` has its header bit at `index + bucket`. An empty line is all zeros.

use std::hint::select_unpredictable;

use bytemuck::Zeroable;

use crate::base::cpu::Kernel;

pub type Line = [u64; 8];

/// The header must leave one bit of a `u128` free.
const MOST_HEADER_BITS: u64 = 127;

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

#[inline(always)]
fn low_bits(count: u32) -> u64 {
    (1 << (count % 64)) - 1
}

/// The 64 bits from `offset` on. Those past the line's end are not meaningful.
#[inline(always)]
fn bits_at(line: &Line, offset: u32) -> u64 {
    let word = offset as usize / 64;
    ((u128::from(line[(word + 1) % 8]) << 64 | u128::from(line[word % 8])) >> (offset % 64)) as u64
}

#[inline(always)]
fn flip_bits(line: &mut Line, offset: u32, bits: u64) {
    let (word, bits) = (offset as usize / 64, u128::from(bits) << (offset % 64));
    line[word % 8] ^= bits as u64;
    line[(word + 1) % 8] ^= (bits >> 64) as u64;
}

/// A line with only the bits of `line` from `offset` on.
#[inline(always)]
fn bits_from(line: &Line, offset: u32) -> Line {
    /// For each offset within a word, eight words of zeros, a partial word, and seven words of ones.
    static MASKS: [[u64; 16]; 64] = {
        let (mut table, mut cell) = ([[0; 16]; 64], 0);
        while cell < 64 * 8 {
            table[cell / 8][8 + cell % 8] = u64::MAX << if cell % 8 == 0 { cell / 8 } else { 0 };
            cell += 1;
        }
        table
    };
    let masks = &MASKS[offset as usize % 64][8 - (offset as usize / 64).min(8)..];
    std::array::from_fn(|word| line[word] & masks[word])
}

impl LineFormat {
    /// The format with this width of remainders, for numbers below `range`.
    pub fn new(range: u64, remainder_bits: u8) -> Option<Self> {
        let gaps = (range - 1).checked_shr(remainder_bits.into()).filter(|_| remainder_bits >= 3)?;
        let slots = MOST_HEADER_BITS.checked_sub(gaps)?.min((512 - gaps) / (u64::from(remainder_bits) + 1));
        (slots >= 4).then_some(Self { remainder_bits, header_bits: (gaps + slots) as u8, slots: slots as u8 })
    }

    /// The format in which a line holds the most numbers below `range`.
    pub fn best(range: u64) -> Self {
        let narrowest = (u64::BITS - (range - 1).leading_zeros()).saturating_sub(7).max(3) as u8;
        // Of two that hold as many, the one with more buckets has fewer remainders to compare.
        let formats = (narrowest..narrowest + 4).rev().filter_map(|bits| Self::new(range, bits));
        formats.max_by_key(|format| format.slots).expect("the widest has at most 16 buckets")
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
        (u128::from(line[1]) << 64 | u128::from(line[0])) & ((1 << (self.header_bits % 128)) - 1)
    }

    #[inline(always)]
    fn flip_header(line: &mut Line, bits: u128) {
        line[0] ^= bits as u64;
        line[1] ^= (bits >> 64) as u64;
    }

    #[inline(always)]
    fn remainder(self, line: &Line, index: u32) -> u64 {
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

    /// The index of a bucket's first number, and how many it has.
    #[inline(always)]
    fn bucket(self, kernel: Kernel, line: &Line, bucket: u32) -> (u32, u32) {
        let header = self.header(line);
        let starts = !header << 1 | 1;
        let in_low_word = (starts as u64).count_ones();
        let (word, rank, base) = select_unpredictable(
            bucket < in_low_word,
            (starts as u64, bucket, 0),
            ((starts >> 64) as u64, bucket.wrapping_sub(in_low_word), 64),
        );
        let start = base + kernel.nth_one(word, rank);
        (start - bucket, (header >> (start % 128)).trailing_ones())
    }

    #[inline(always)]
    pub fn find(self, kernel: Kernel, line: &Line, number: u64) -> Position {
        let (width, remainder) = (self.width(), number & low_bits(self.width()));
        let (first, len) = self.bucket(kernel, line, (number >> width) as u32);
        if len * width >= 64 {
            let count = |wanted: fn(&u64, &u64) -> bool| {
                (first..first + len).filter(|&index| wanted(&self.remainder(line, index), &remainder)).count()
            };
            return Position { index: first + count(u64::lt) as u32, copies: count(u64::eq) as u32 };
        }
        // All of the bucket's remainders are compared at once. Each field's top bit is set before a
        // subtraction, so that no borrow crosses into the next field.
        let ones = FIELD_ONES[width as usize];
        let (tops, stored, wanted) =
            (ones << (width - 1), bits_at(line, self.offset(first)), remainder * ones);
        let (differs, in_bucket) = (stored ^ wanted, tops & low_bits(len * width));
        let lower = !stored & wanted | !differs & !(stored | tops).wrapping_sub(wanted & !tops);
        let equal = !((differs | tops).wrapping_sub(ones) | differs);
        Position { index: first + (lower & in_bucket).count_ones(), copies: (equal & in_bucket).count_ones() }
    }

    /// The line must have room, and `index` must be the number's place.
    #[inline(always)]
    pub fn insert(self, line: &mut Line, index: u32, number: u64) {
        let (width, offset) = (self.width(), self.offset(index));
        let later = bits_from(line, offset);
        let before: Line = std::array::from_fn(|word| if word > 0 { later[word - 1] } else { 0 });
        for word in 0..8 {
            line[word] ^= later[word] ^ (later[word] << width | before[word] >> ((64 - width) % 64));
        }
        flip_bits(line, offset, number & low_bits(width));
        let bit = 1 << ((index + (number >> width) as u32) % 128);
        let later = self.header(line) & !(bit - 1);
        Self::flip_header(line, later ^ (later << 1 | bit));
    }

    /// `number` must be at `index`.
    #[inline(always)]
    pub fn remove(self, line: &mut Line, index: u32, number: u64) {
        let (width, offset) = (self.width(), self.offset(index));
        let (gone, later) = (bits_from(line, offset), bits_from(line, offset + width));
        let after: Line = std::array::from_fn(|word| if word < 7 { later[word + 1] } else { 0 });
        for word in 0..8 {
            line[word] ^= gone[word] ^ (later[word] >> width | after[word] << ((64 - width) % 64));
        }
        let bit = 1 << ((index + (number >> width) as u32) % 128);
        let gone = self.header(line) & !(bit - 1);
        Self::flip_header(line, gone ^ (gone ^ bit) >> 1);
    }

    /// Adds or takes away the number at the end of the line, which moves no other.
    #[inline(always)]
    pub fn flip_last(self, line: &mut Line, index: u32, number: u64) {
        let bit = index + (number >> self.width()) as u32;
        line[bit as usize / 64 % 2] ^= 1 << (bit % 64);
        flip_bits(line, self.offset(index), number & low_bits(self.width()));
    }

    /// The highest number of a full line.
    #[inline(always)]
    pub fn last(self, line: &Line) -> u64 {
        let index = u32::from(self.slots) - 1;
        u64::from(127 - self.header(line).leading_zeros() - index) << self.width()
            | self.remainder(line, index)
    }

    #[inline(always)]
    pub fn for_each(self, line: &Line, mut visit: impl FnMut(u64)) {
        let (header, mut index) = (self.header(line), 0);
        for (base, mut word) in [(0, header as u64), (64, (header >> 64) as u64)] {
            while word != 0 {
                visit(
                    u64::from(base + word.trailing_zeros() - index) << self.width()
                        | self.remainder(line, index),
                );
                (word, index) = (word & (word - 1), index + 1);
            }
        }
    }

    /// Whether a stored line has no more numbers than fit, and nothing after them.
    pub fn is_well_formed(self, line: &Line) -> bool {
        self.len(line) <= self.slots.into() && bits_from(line, self.offset(self.len(line))) == [0; 8]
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
                let (format, mut line, mut list) = (LineFormat::best(range), Line::default(), Vec::new());
                // Crowded numbers make the long buckets that take the slow path.
                let spread = if random.bool() { range } else { range.div_ceil(20) };
                for _ in 0..300 {
                    let number = random.choice(&list).copied().filter(|_| random.u8(..3) == 0);
                    let number = number.unwrap_or_else(|| range - 1 - random.u64(..spread));
                    let Position { index, copies } = format.find(kernel, &line, number);
                    assert_eq!(index as usize, list.partition_point(|&other| other < number));
                    assert_eq!(copies as usize, list.iter().filter(|&&other| other == number).count());
                    if copies > 0 && random.bool() {
                        format.remove(&mut line, index, list.remove(index as usize));
                    } else if !format.is_full(&line) {
                        format.insert(&mut line, index, number);
                        list.insert(index as usize, number);
                    } else {
                        assert_eq!(Some(&format.last(&line)), list.last());
                    }
                }
                let mut decoded = Vec::new();
                format.for_each(&line, |number| decoded.push(number));
                assert_eq!((decoded, format.is_well_formed(&line)), (list, true));
            }
        }
    }
}
