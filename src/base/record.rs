//! The pages in which the writes to a key travel from the server to a rebuild.
//!
//! ```text
//! { op (1), length (4, little-endian), item }...
//! ```

use std::time::Duration;

/// A record, or a rebuild's temporary key, ends this long after the rebuild last renewed it.
pub const LEASE: Duration = Duration::from_secs(20);
/// A page takes no more entries from this size on. A script applies one in a few milliseconds.
pub const PAGE_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Op {
    Add = b'a',
    /// An add that changed nothing, because the item looked present or the filter was full.
    AddIfAbsent = b'n',
    Delete = b'd',
    /// A deletion after which the item still looked present.
    DeleteOneOfSeveral = b's',
}

/// Appends an entry, and returns its size.
pub fn push(page: &mut Vec<u8>, op: Op, item: &[u8]) -> usize {
    let before = page.len();
    page.push(op as u8);
    page.extend((item.len() as u32).to_le_bytes());
    page.extend(item);
    page.len() - before
}

/// The entries of a page that [`push`] has made.
pub fn entries(mut page: &[u8]) -> impl Iterator<Item = (Op, &[u8])> {
    std::iter::from_fn(move || {
        let (&[code, length @ ..], rest) = page.split_first_chunk::<5>()?;
        let op = [Op::Add, Op::AddIfAbsent, Op::Delete, Op::DeleteOneOfSeveral]
            .into_iter()
            .find(|&op| op as u8 == code)?;
        let item;
        (item, page) = rest.split_at_checked(u32::from_le_bytes(length) as usize)?;
        Some((op, item))
    })
}
