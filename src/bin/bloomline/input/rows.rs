//! What the readers of lists and tables share.

use anyhow::Result;
use bstr::ByteSlice;

use super::totals::Totals;

/// What may divide the cells of a table without being named.
pub const DELIMITERS: &[u8] = b",;\t";
/// The limit on a line of a list, and on a row of a table.
pub const LONGEST_LINE: usize = 1 << 20;

/// Takes the rows of a file in order.
pub trait Rows {
    /// `item` may be empty, and may have spaces around it. `row` is the whole row of a table.
    fn row(&mut self, item: &[u8], row: Option<&[u8]>) -> Result<()>;
    /// Text that `check` prints before the first row.
    fn echo(&mut self, text: &[u8]);
    fn totals(&mut self) -> &mut Totals;
}

#[cold]
pub fn at_line(error: anyhow::Error, line: u64) -> anyhow::Error {
    error.context(format!("line {line}"))
}

/// The line up to its comment. The sign is not one within a URL, where `#` starts a fragment.
pub fn without_comment<'a>(line: &'a [u8], sign: Option<&str>) -> &'a [u8] {
    let start = sign.and_then(|sign| line.find_iter(sign).find(|&at| !ends_in_a_url(&line[..at])));
    &line[..start.unwrap_or(line.len())]
}

pub fn ends_in_a_url(text: &[u8]) -> bool {
    text.rsplit(u8::is_ascii_whitespace).next().is_some_and(|word| word.contains_str("://"))
}
