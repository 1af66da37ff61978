//! Finding the ends of lines.

use wide::u8x16;

/// The positions of any of the bytes in `ends`. Lines are short, so a search for each would take longer
/// than this bitmap of 64 bytes at a time.
#[inline(always)]
pub fn positions<const N: usize>(text: &[u8], ends: [u8; N]) -> impl Iterator<Item = usize> {
    let (blocks, rest) = text.as_chunks::<64>();
    let bitmap = move |block: &[u8; 64]| {
        let found = |bytes: u8x16| {
            ends.iter().fold(0, |found, &end| found | bytes.simd_eq(u8x16::splat(end)).to_bitmask())
        };
        block
            .as_chunks()
            .0
            .iter()
            .rfold(0, |later, &bytes| later << 16 | u64::from(found(u8x16::from_array(bytes))))
    };
    let (mut read, mut found) = (0, 0u64);
    std::iter::from_fn(move || {
        while found == 0 {
            found = match blocks.get(read) {
                Some(block) => bitmap(block),
                None if read == blocks.len() => {
                    rest.iter().rfold(0, |later, byte| later << 1 | u64::from(ends.contains(byte)))
                }
                None => return None,
            };
            read += 1;
        }
        let position = 64 * (read - 1) + found.trailing_zeros() as usize;
        found &= found - 1;
        Some(position)
    })
}
