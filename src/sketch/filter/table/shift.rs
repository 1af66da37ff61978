//! Moving the end of a line up or down, to open or close the place of one remainder.
#![allow(unsafe_code)]

use wide::u64x2;

#[cfg(target_arch = "x86_64")]
use crate::base::cpu::Isa;
use crate::base::cpu::Kernel;
use crate::base::memory::cache::LINE_BYTES;

type Line = [u8; LINE_BYTES];

/// The mask of a line's bits from `offset` on.
#[inline(always)]
pub fn mask_from(offset: u32) -> &'static [u64; 8] {
    /// For each offset within a word, eight words of zeros, a partial word, and seven words of ones.
    static MASKS: [[u64; 16]; 64] = {
        let (mut table, mut cell) = ([[0; 16]; 64], 0);
        while cell < 64 * 8 {
            table[cell / 8][8 + cell % 8] = u64::MAX << if cell % 8 == 0 { cell / 8 } else { 0 };
            cell += 1;
        }
        table
    };
    MASKS[offset as usize % 64][8 - (offset as usize / 64).min(8)..].first_chunk().unwrap_or(&[0; 8])
}

/// With `UP`, moves the bits from `offset` on up by `width`, and leaves zeros. Otherwise drops `width` bits there.
/// `width` is from 1 to 63.
#[inline(always)]
pub fn shift<const UP: bool>(kernel: Kernel, line: &mut Line, offset: u32, width: u32) {
    let (changed, moved) = (mask_from(offset), mask_from(if UP { offset } else { offset + width }));
    #[cfg(target_arch = "x86_64")]
    if let Isa::Avx2 | Isa::Avx512 = kernel.isa() {
        // SAFETY: holding either kernel proves that the CPU has AVX2.
        return unsafe { avx2::<UP>(line, changed, moved, width) };
    }
    let _ = kernel;
    // The words are in the CPU's byte order, and every supported CPU is little-endian.
    const { assert!(cfg!(target_endian = "little")) };
    let old: [u64x2; 4] = bytemuck::cast(*line);
    let pairs = |words: &[u64; 8]| bytemuck::cast::<_, [u64x2; 4]>(*words);
    let mut words = [0; 10];
    words[1..9].copy_from_slice(&bytemuck::cast::<[u64x2; 4], [u64; 8]>(std::array::from_fn(|at| {
        old[at] & pairs(moved)[at]
    })));
    let pair_at = |word: usize| u64x2::from([words[word], words[word + 1]]);
    *line = bytemuck::cast::<[u64x2; 4], _>(std::array::from_fn(|at| {
        let shifted = match UP {
            true => pair_at(2 * at + 1) << width | pair_at(2 * at) >> (64 - width),
            false => pair_at(2 * at + 1) >> width | pair_at(2 * at + 2) << (64 - width),
        };
        old[at] & !pairs(changed)[at] | shifted
    }));
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
fn avx2<const UP: bool>(line: &mut Line, changed: &[u64; 8], moved: &[u64; 8], width: u32) {
    use std::arch::x86_64::*;
    let [old, changed, moved]: [[__m256i; 2]; 3] =
        [bytemuck::cast(*line), bytemuck::cast(*changed), bytemuck::cast(*moved)];
    let (low, high) = (_mm256_and_si256(old[0], moved[0]), _mm256_and_si256(old[1], moved[1]));
    let (by, rest) = (_mm_cvtsi32_si128(width as i32), _mm_cvtsi32_si128(64 - width as i32));
    let middle = _mm256_permute2x128_si256::<0x21>(low, high);
    // Each word gets the bits that its neighbour loses.
    let shifted = if UP {
        let before = [
            _mm256_alignr_epi8::<8>(low, _mm256_permute2x128_si256::<0x08>(low, low)),
            _mm256_alignr_epi8::<8>(high, middle),
        ];
        [
            _mm256_or_si256(_mm256_sll_epi64(low, by), _mm256_srl_epi64(before[0], rest)),
            _mm256_or_si256(_mm256_sll_epi64(high, by), _mm256_srl_epi64(before[1], rest)),
        ]
    } else {
        let after = [
            _mm256_alignr_epi8::<8>(middle, low),
            _mm256_alignr_epi8::<8>(_mm256_permute2x128_si256::<0x81>(high, high), high),
        ];
        [
            _mm256_or_si256(_mm256_srl_epi64(low, by), _mm256_sll_epi64(after[0], rest)),
            _mm256_or_si256(_mm256_srl_epi64(high, by), _mm256_sll_epi64(after[1], rest)),
        ]
    };
    let kept = [_mm256_andnot_si256(changed[0], old[0]), _mm256_andnot_si256(changed[1], old[1])];
    *line = bytemuck::cast([_mm256_or_si256(kept[0], shifted[0]), _mm256_or_si256(kept[1], shifted[1])]);
}
