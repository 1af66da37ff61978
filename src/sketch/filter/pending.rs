//! The items of a batch that still need an answer.

use wide::u8x16;

/// How many items are hashed and probed together. A cache line for each takes a third of the L1 cache.
pub const BATCH: usize = 256;

/// A set of positions in a batch. It is a bitmap and not a list, because narrowing a list stores
/// to addresses that depend on loads, and the CPU then waits for each cache miss in turn.
#[derive(Clone, Copy, Default)]
pub struct Pending([u64; BATCH / 64]);

impl Pending {
    /// The positions below `len`.
    #[inline(always)]
    pub fn all(len: usize) -> Self {
        Self(std::array::from_fn(|word| {
            u64::MAX.unbounded_shr(64u32.saturating_sub(len.saturating_sub(64 * word) as u32))
        }))
    }

    /// The positions that have `true`.
    #[inline(always)]
    pub fn of(flags: &[bool; BATCH]) -> Self {
        let bytes = bytemuck::cast_slice::<bool, u8>(flags).as_chunks::<16>().0;
        let bits = |at: usize| u64::from((u8x16::splat(0) - u8x16::from_array(bytes[at])).to_bitmask());
        Self(std::array::from_fn(|word| {
            (0..4).fold(0, |all, part| all | bits(4 * word + part) << (16 * part))
        }))
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    #[inline(always)]
    pub fn insert(&mut self, position: usize) {
        self.0[position / 64] |= 1 << (position % 64);
    }

    #[inline(always)]
    pub fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }

    /// Visits the positions in ascending order, and returns the first at which `stop` says so.
    #[inline(always)]
    pub fn find(self, mut stop: impl FnMut(usize) -> bool) -> Option<usize> {
        for (index, mut word) in self.0.into_iter().enumerate() {
            while word != 0 {
                let position = 64 * index + word.trailing_zeros() as usize;
                if stop(position) {
                    return Some(position);
                }
                word &= word - 1;
            }
        }
        None
    }

    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize)) {
        self.find(
            #[inline(always)]
            |position| {
                visit(position);
                false
            },
        );
    }

    /// Removes the lowest position.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<usize> {
        let (index, word) = self.0.iter_mut().enumerate().find(|(_, word)| **word != 0)?;
        let position = 64 * index + word.trailing_zeros() as usize;
        *word &= *word - 1;
        Some(position)
    }

    /// The positions that `keep` accepts. It does not branch on the answers.
    #[inline(always)]
    pub fn filter(mut self, mut keep: impl FnMut(usize) -> bool) -> Self {
        for (index, kept) in self.0.iter_mut().enumerate() {
            let mut word = std::mem::take(kept);
            while word != 0 {
                let bit = word.trailing_zeros();
                *kept |= u64::from(keep(64 * index + bit as usize)) << bit;
                word &= word - 1;
            }
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_of_every_length_visit_their_positions_in_order() {
        for len in 0..=BATCH {
            let mut visited = Vec::new();
            Pending::all(len)
                .filter(|at| at % 3 > 0)
                .without(Pending::all(5))
                .for_each(|at| visited.push(at));
            assert_eq!(visited, (5..len).filter(|at| at % 3 > 0).collect::<Vec<_>>());
            let mut all = Pending::all(len);
            assert_eq!(all.len(), len);
            assert!(std::iter::from_fn(|| all.pop()).eq(0..len));
        }
    }
}
