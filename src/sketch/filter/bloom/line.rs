//! The CPU-specific code: testing and setting the bits of one cache line.
//!
//! A line is eight little-endian 64-bit words. A [`Stamp`] names at most one bit in each:
//!
//! ```text
//! word i takes part   if bit i of `words` is set
//! its bit is          (offsets >> 6*i) & 63
//! ```
//!
//! Every kernel reads and writes exactly the bits that the portable one does.
#![allow(unsafe_code)]

use crate::base::cpu::{Isa, Kernel};
use crate::base::memory::cache::LINE_BYTES;

pub type Line = [u8; LINE_BYTES];

#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    pub words: u8,
    pub offsets: u64,
}

impl Stamp {
    /// Whether all of the stamp's bits are set.
    #[inline(always)]
    pub fn is_in(self, line: &Line, kernel: Kernel) -> bool {
        match kernel.isa() {
            Isa::Portable => portable::test(line, self),
            // SAFETY: a `Kernel` has this variant only where the CPU has its features.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => unsafe { avx2::test(line, self) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => unsafe { avx512::test(line, self) },
        }
    }

    #[inline(always)]
    pub fn set_in(self, line: &mut Line, kernel: Kernel) {
        match kernel.isa() {
            Isa::Portable => portable::set(line, self),
            // SAFETY: a `Kernel` has this variant only where the CPU has its features.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => unsafe { avx2::set(line, self) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => unsafe { avx512::set(line, self) },
        }
    }
}

/// Two words at a time, which is NEON on ARM64.
mod portable {
    use wide::u64x2;

    use super::{Line, Stamp};

    // The words are in the CPU's byte order.
    const _: () = assert!(cfg!(target_endian = "little"));

    #[inline(always)]
    fn masks(stamp: Stamp) -> [u64x2; 4] {
        [0, 2, 4, 6].map(
            #[inline(always)]
            |first: u64| {
                let takes_part = u64x2::splat(stamp.words.into()) >> u64x2::from([first, first + 1]);
                let offsets = u64x2::splat(stamp.offsets) >> u64x2::from([6 * first, 6 * first + 6]);
                (takes_part & u64x2::splat(1)) << (offsets & u64x2::splat(63))
            },
        )
    }

    #[inline(always)]
    pub fn test(line: &Line, stamp: Stamp) -> bool {
        let pairs = masks(stamp).into_iter().zip(bytemuck::cast::<_, [u64x2; 4]>(*line));
        let [low, high] =
            pairs.fold(u64x2::splat(0), |missing, (mask, pair)| missing | mask & !pair).to_array();
        low | high == 0
    }

    #[inline(always)]
    pub fn set(line: &mut Line, stamp: Stamp) {
        let (masks, pairs) = (masks(stamp), bytemuck::cast::<_, [u64x2; 4]>(*line));
        *line = bytemuck::cast::<[u64x2; 4], _>(std::array::from_fn(|at| pairs[at] | masks[at]));
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{Line, Stamp};

    /// The mask of the four words from `first` on.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn mask(stamp: Stamp, first: i64) -> __m256i {
        let field = |value: i64, width: i64| {
            let shifts = [first, first + 1, first + 2, first + 3].map(|word| word * width);
            let shifted = _mm256_srlv_epi64(_mm256_set1_epi64x(value), bytemuck::cast(shifts));
            _mm256_and_si256(shifted, _mm256_set1_epi64x((1 << width) - 1))
        };
        _mm256_sllv_epi64(field(stamp.words.into(), 1), field(stamp.offsets as i64, 6))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn test(line: &Line, stamp: Stamp) -> bool {
        let [low, high]: [__m256i; 2] = bytemuck::cast(*line);
        let missing = _mm256_or_si256(
            _mm256_andnot_si256(low, mask(stamp, 0)),
            _mm256_andnot_si256(high, mask(stamp, 4)),
        );
        _mm256_testz_si256(missing, missing) != 0
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn set(line: &mut Line, stamp: Stamp) {
        let [low, high]: [__m256i; 2] = bytemuck::cast(*line);
        *line = bytemuck::cast([_mm256_or_si256(low, mask(stamp, 0)), _mm256_or_si256(high, mask(stamp, 4))]);
    }
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;

    use super::{Line, Stamp};

    /// A bit in each of the eight words. A rotation uses only the low six bits of its count.
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn bits(stamp: Stamp) -> __m512i {
        let shifts = _mm512_setr_epi64(0, 6, 12, 18, 24, 30, 36, 42);
        _mm512_rolv_epi64(
            _mm512_set1_epi64(1),
            _mm512_srlv_epi64(_mm512_set1_epi64(stamp.offsets as i64), shifts),
        )
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    pub fn test(line: &Line, stamp: Stamp) -> bool {
        _mm512_testn_epi64_mask(bytemuck::cast(*line), bits(stamp)) & stamp.words == 0
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    pub fn set(line: &mut Line, stamp: Stamp) {
        let words = bytemuck::cast(*line);
        *line = bytemuck::cast(_mm512_mask_or_epi64(words, stamp.words, words, bits(stamp)));
    }
}

#[cfg(test)]
mod tests {
    use bitvec::prelude::*;

    use super::*;

    #[test]
    fn every_kernel_sets_and_tests_the_bits_that_a_naive_loop_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let stamp = Stamp { words: random.u8(..), offsets: random.u64(..) };
            let line: Line = std::array::from_fn(|_| random.u8(..) | random.u8(..) | random.u8(..));
            let mut expected = line;
            for word in (0..8).filter(|word| stamp.words & 1 << word != 0) {
                let bit = (stamp.offsets >> (6 * word)) as usize % 64;
                expected.view_bits_mut::<Lsb0>().set(64 * word + bit, true);
            }
            for kernel in Kernel::available() {
                let mut written = line;
                kernel.run(|kernel| stamp.set_in(&mut written, kernel));
                assert_eq!(written, expected, "{kernel:?}");
                assert_eq!(kernel.run(|kernel| stamp.is_in(&line, kernel)), line == expected, "{kernel:?}");
            }
        }
    }
}
