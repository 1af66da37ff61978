//! A counter of 1, 2, 4 or 8 bytes, little-endian.

/// The bytes of a counter, unless another size is asked for.
pub const USUAL_BYTES: usize = 4;
pub const SIZES: [usize; 4] = [1, 2, USUAL_BYTES, 8];

/// The most that a counter holds. A reply's integers are signed.
pub const fn most(bytes: usize) -> u64 {
    if bytes == 8 { i64::MAX as u64 } else { (1 << (8 * bytes)) - 1 }
}

#[inline(always)]
pub fn read<const BYTES: usize>(cell: [u8; BYTES]) -> u64 {
    let mut word = [0; 8];
    word[..BYTES].copy_from_slice(&cell);
    u64::from_le_bytes(word)
}

#[inline(always)]
pub fn write<const BYTES: usize>(value: u64) -> [u8; BYTES] {
    value.to_le_bytes().first_chunk().copied().unwrap_or([0; BYTES])
}

/// Calls a method that is generic over the bytes of a counter, for the size that a sketch has.
macro_rules! for_its_size {
    ($sketch:ident . $method:ident ($($argument:expr),*)) => {
        match $sketch.grid.cell {
            4 => $sketch.$method::<4>($($argument),*),
            1 => $sketch.$method::<1>($($argument),*),
            2 => $sketch.$method::<2>($($argument),*),
            _ => $sketch.$method::<8>($($argument),*),
        }
    };
}
pub(super) use for_its_size;
