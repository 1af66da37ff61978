//! What the readers of lists and tables share.

use anyhow::Result;
use bstr::ByteSlice;

/// What may divide the cells of a table.
pub const DELIMITERS: &[u8] = b",;\t";
/// The limit on a line of a list, and on a row of a table.
pub const LONGEST_LINE: usize = 1 << 20;

/// Takes the rows of a file in order.
pub trait Rows {
    /// `item` may be empty, and may have spaces around it. `row` is the whole row of a table.
    fn row(&mut self, item: &[u8], row: Option<&[u8]>) -> Result<()>;
    fn header(&mut self, row: &[u8]);
}

/// The item without spaces of any script around it, or the byte-order mark of a file that was appended.
#[inline(always)]
pub fn trimmed(item: &[u8]) -> &[u8] {
    let is_plain = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    if is_plain(item.first()) && is_plain(item.last()) {
        item
    } else {
        item.trim_with(|it| it.is_whitespace() || it == '\u{feff}')
    }
}
