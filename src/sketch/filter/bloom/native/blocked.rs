//! Where the native format keeps an item's bits. Stored filters depend on every line of this.
//!
//! A layer is an array of 64-byte lines. An item has `probes` probes, and each sets one bit in
//! `words` of the eight words of one line. Each probe has a 64-bit pattern:
//!
//! ```text
//!  63      58 57 56 55        48 47                                   0
//! +----------+-----+------------+--------------------------------------+
//! | neighbour|     | which words| 8 x 6 bits: the bit in each word     |
//! +----------+-----+------------+--------------------------------------+
//! ```
//!
//! Probe 0 takes its line from the hash's low half and its pattern from the high half. Later
//! probes remix both. In a large layer each odd probe lies in the same 4 KiB page as the probe
//! before it, so the pair costs one address translation.

use crate::base::cpu::Kernel;
use crate::base::hash::{Hash, scale};
use crate::base::memory::cache::{LINE_BYTES, PAGE_BYTES};
use crate::sketch::filter::bloom::layer::Layout;
use crate::sketch::filter::bloom::line::Stamp;
use crate::sketch::filter::hint::Probes;

pub const PAGE_LINES: u64 = (PAGE_BYTES / LINE_BYTES) as u64;
/// Layers of this many lines (1 MiB) or more pair their probes, and are whole pages.
pub const PAIRED_FROM: u64 = 1 << 14;

/// 2^64 divided by the golden ratio.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocked {
    /// Lines that an item touches.
    pub probes: u8,
    /// Bits that it sets in each, from 1 to 8.
    pub words: u8,
}

impl Blocked {
    #[inline(always)]
    fn line(self, lines: u64, hash: Hash, probe: u32) -> usize {
        let anywhere = |probe| match probe {
            0 => scale(hash.0, lines),
            _ => scale(pattern(hash, probe).wrapping_mul(GOLDEN), lines),
        };
        let paired = probe % 2 == 1 && lines >= PAIRED_FROM;
        (if paired { anywhere(probe - 1) ^ (pattern(hash, probe) >> 58) } else { anywhere(probe) }) as usize
    }

    #[inline(always)]
    fn stamp(self, hash: Hash, probe: u32) -> Stamp {
        let pattern = pattern(hash, probe);
        let choices = &WORD_CHOICES[usize::from(self.words.wrapping_sub(1)) % 8];
        Stamp { words: choices[usize::from((pattern >> 48) as u8)], offsets: pattern }
    }
}

#[inline(always)]
fn pattern(hash: Hash, probe: u32) -> u64 {
    if probe == 0 {
        return hash.1;
    }
    let product = u128::from(hash.0.wrapping_add(GOLDEN.wrapping_mul(probe.into()))) * u128::from(hash.1);
    (product >> 64) as u64 ^ product as u64
}

impl Probes for Blocked {
    const EAGER_PROBES: u32 = 2;

    #[inline(always)]
    fn probes(self) -> u32 {
        self.probes.into()
    }

    #[inline(always)]
    fn locate(self, len: usize, hash: Hash, probe: u32) -> usize {
        self.line((len / LINE_BYTES) as u64, hash, probe) * LINE_BYTES
    }
}

impl Layout for Blocked {
    const PAIRED: bool = true;

    #[inline(always)]
    fn test(self, kernel: Kernel, bytes: &[u8], hash: Hash, probe: u32) -> bool {
        let lines = bytes.as_chunks().0;
        self.stamp(hash, probe).is_in(&lines[self.line(lines.len() as u64, hash, probe)], kernel)
    }

    #[inline(always)]
    fn set(self, kernel: Kernel, bytes: &mut [u8], hash: Hash, probe: u32) {
        let lines = bytes.as_chunks_mut().0;
        self.stamp(hash, probe).set_in(&mut lines[self.line(lines.len() as u64, hash, probe)], kernel);
    }
}

/// Row `k - 1` lists 256 choices of `k` words out of eight. It cycles through the odd bytes that
/// have `k` bits set, each in its eight rotations, so that every word is used equally often.
static WORD_CHOICES: [[u8; 256]; 8] = {
    let mut table = [[0; 256]; 8];
    let mut row = 0;
    while row < 8 {
        let (mut byte, mut filled) = (1u8, 0);
        while filled < 256 {
            if byte.count_ones() as usize == row + 1 {
                table[row][filled] = byte.rotate_left(filled as u32);
                filled += 1;
                if filled % 8 != 0 {
                    continue;
                }
            }
            byte = byte.wrapping_add(2);
        }
        row += 1;
    }
    table
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_choice_has_its_number_of_words_and_no_word_is_favoured() {
        for (row, words) in WORD_CHOICES.iter().zip(1..) {
            assert!(row.iter().all(|choice| choice.count_ones() == words));
            for word in 0..8 {
                assert_eq!(row.iter().filter(|&choice| choice >> word & 1 == 1).count() as u32, 32 * words);
            }
        }
    }

    #[test]
    fn probes_reach_the_whole_of_a_layer_over_four_gibibytes_and_pairs_share_a_page() {
        let (layout, len) = (Blocked { probes: 4, words: 7 }, 1 << 36);
        let mut random = fastrand::Rng::with_seed(2);
        let mut eighths = [0; 8];
        for _ in 0..8000 {
            let hash = Hash(random.u64(..), random.u64(..));
            let [a, b, c, d] = [0, 1, 2, 3].map(|probe| layout.locate(len, hash, probe));
            assert_eq!((a / PAGE_BYTES, c / PAGE_BYTES), (b / PAGE_BYTES, d / PAGE_BYTES));
            eighths[a / (len / 8)] += 1;
            eighths[c / (len / 8)] += 1;
        }
        // Each count is binomial with mean 2000 and deviation 42.
        assert!(eighths.iter().all(|count| (1790..2210).contains(count)), "{eighths:?}");
    }
}
