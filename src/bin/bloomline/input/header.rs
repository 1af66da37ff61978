//! Finding a table's header, which may have a title above it, and the column of the items.
//!
//! A row that is wrongly taken for the header is an item lost, so a file that leaves doubt is an error.

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;
use icu_normalizer::ComposingNormalizerBorrowed;

use super::item::trimmed;
use super::row::Row;
use super::totals::quoted;
use crate::args::Reading;

/// The form in which names are compared: in lower case, and with accents joined to their letters.
pub fn comparable(name: &[u8]) -> String {
    ComposingNormalizerBorrowed::new_nfc().normalize(&name.to_str_lossy()).to_lowercase()
}

fn listed(row: &Row) -> String {
    let show = |(column, cell): (usize, &[u8])| format!("{} \"{:.40}\"", column + 1, cell.to_str_lossy());
    row.filled().take(50).map(show).collect::<Vec<_>>().join(", ")
}

/// Whether a cell has nothing of a number, an address or a file name.
fn is_word(cell: &[u8]) -> bool {
    !cell.iter().any(|byte| byte.is_ascii_digit() || b"@./:".contains(byte))
}

/// Whether a cell is a number, an email address or a URL, none of which a column is named.
pub fn is_value(cell: &[u8]) -> bool {
    cell.contains(&b'@')
        || cell.contains_str("://")
        || !is_word(cell) && !cell.chars().any(char::is_alphabetic)
}

/// Whether the column has cells below this row, and all of them are values.
fn has_values_below(rows: &[Row], at: usize, column: usize) -> bool {
    let mut below =
        rows[at + 1..].iter().map(|row| trimmed(row.cell(column))).filter(|cell| !cell.is_empty()).peekable();
    below.peek().is_some() && below.all(is_value)
}

/// Where a table's items are.
pub struct Place {
    /// The index of the first row that is no title.
    pub top: usize,
    pub has_header: bool,
    pub column: usize,
}

/// `rows` are the table's first.
pub fn find(rows: &[Row], reading: &Reading) -> Result<Place> {
    // A title has fewer cells than the rows below it.
    let width = rows.iter().map(|row| row.filled().count()).max().unwrap_or(0);
    let Some(top) = rows.iter().position(|row| row.filled().count() * 2 > width) else {
        return Ok(Place { top: 0, has_header: false, column: 0 });
    };
    let Some(name) = reading.column.as_deref().map(str::trim) else {
        let only = rows[top].filled().next().map_or(0, |(column, _)| column);
        let several = rows[top..].iter().flat_map(Row::filled).any(|(column, _)| column != only);
        let widest = rows.iter().find(|row| row.filled().count() == width).unwrap_or(&rows[top]);
        ensure!(!several, "there are several columns; choose one with --column: {}", listed(widest));
        return Ok(Place { top, has_header: reading.header, column: only });
    };
    let exists = |number: &usize| *number > 0 && rows.iter().any(|row| row.columns() >= *number);
    if let Some(column) = name.parse().ok().filter(exists).map(|number| number - 1) {
        // A header may leave columns without names, as it does above an index. A title is in the first column.
        let names_it = |row: &Row| {
            row.columns() >= width && !trimmed(row.cell(column)).is_empty() && (column > 0 || reading.header)
        };
        let top = rows[..top].iter().position(names_it).unwrap_or(top);
        let has_header = reading.header || !reading.no_header && width > 1 && is_header(rows, top, column)?;
        return Ok(Place { top, has_header, column });
    }
    ensure!(
        !reading.no_header,
        "with --no-header, --column must be one of the numbers: {}",
        listed(&rows[top])
    );
    let wanted = comparable(name.as_bytes());
    for at in (top..rows.len()).chain(0..top) {
        let mut matches =
            rows[at].filled().filter(|(_, cell)| comparable(cell) == wanted).map(|(column, _)| column);
        match (matches.next(), matches.next()) {
            (Some(column), _) if at > top && !has_only_titles_above(rows, at, column) => {}
            (Some(column), None) => return Ok(Place { top: at, has_header: true, column }),
            (Some(one), Some(two)) => {
                bail!("columns {} and {} are both \"{name}\"; give a number", one + 1, two + 1)
            }
            (None, _) => {}
        }
    }
    bail!("there is no column \"{name}\"; the columns are {}", listed(&rows[top]))
}

/// Whether a row with the column's name in it is the header, although wide rows come before it. It could also be
/// data that happens to have that word, so it takes two signs to tell.
fn has_only_titles_above(rows: &[Row], at: usize, column: usize) -> bool {
    let (row, before) = (&rows[at], &rows[at - 1]);
    let is_set_apart =
        before.filled().next().is_none() || before.line + (before.text.lines().count() as u64) < row.line;
    let is_wider = rows[..at].iter().all(|title| title.filled().count() < row.filled().count());
    let above = || rows[..at].iter().map(|title| trimmed(title.cell(column)));
    let values_start_here = has_values_below(rows, at, column) && !above().any(is_value);
    let signs = [is_set_apart, is_wider, values_start_here, row.columns() == 1];
    !row.filled().any(|(_, cell)| is_value(cell))
        && (above().all(<[u8]>::is_empty) || signs.into_iter().filter(|&sign| sign).count() >= 2)
}

/// Whether the top row is a header, when the column is given by its number.
fn is_header(rows: &[Row], top: usize, column: usize) -> Result<bool> {
    let row = &rows[top];
    let is_words = is_word(row.cell(column)) && !row.filled().any(|(_, cell)| is_value(cell));
    let stands_out = !is_value(row.cell(column)) && has_values_below(rows, top, column);
    if !is_words && !stands_out || trimmed(row.cell(column)).is_empty() {
        return Ok(false);
    }
    ensure!(
        is_words && stands_out,
        "line {}, {}, may or may not be a header; say which with --header or --no-header",
        row.line,
        quoted(&row.text)
    );
    Ok(true)
}
