//! Finding a table's header, which may have a title above it, and the column of the items.

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;

use super::rows::trimmed;

pub struct Row {
    pub cells: Vec<Vec<u8>>,
    pub text: Vec<u8>,
    pub line: u64,
}

impl Row {
    pub fn cell(&self, column: usize) -> &[u8] {
        self.cells.get(column).map_or(&[], Vec::as_slice)
    }

    /// The cells that are not empty, each after its column.
    fn filled(&self) -> impl Iterator<Item = (usize, &[u8])> {
        self.cells.iter().map(|cell| trimmed(cell)).enumerate().filter(|(_, cell)| !cell.is_empty())
    }

    fn listed(&self) -> String {
        let show = |(column, cell): (usize, &[u8])| format!("{} \"{:.40}\"", column + 1, cell.to_str_lossy());
        self.filled().take(50).map(show).collect::<Vec<_>>().join(", ")
    }
}

/// The index of the header among the first rows, if there is one, and that of the column.
pub fn find(rows: &[Row], column: Option<&str>) -> Result<(Option<usize>, usize)> {
    // A title has fewer cells than the rows below it.
    let width = rows.iter().map(|row| row.filled().count()).max().unwrap_or(0);
    let Some(top) = rows.iter().position(|row| row.filled().count() * 2 > width) else {
        return Ok((None, 0));
    };
    let Some(column) = column.map(str::trim) else {
        let only = rows[top].filled().next().map_or(0, |(column, _)| column);
        let several = rows[top..].iter().flat_map(Row::filled).any(|(column, _)| column != only);
        let widest = rows.iter().find(|row| row.filled().count() == width).unwrap_or(&rows[top]);
        ensure!(!several, "there are several columns; choose one with --column: {}", widest.listed());
        return Ok((None, only));
    };
    let exists = |number: &usize| *number > 0 && rows.iter().any(|row| row.cells.len() >= *number);
    if let Some(number) = column.parse().ok().filter(exists) {
        return Ok((header_above_data(rows, top, number - 1), number - 1));
    }
    let wanted = column.as_bytes().to_lowercase();
    for at in (top..rows.len()).chain(0..top) {
        let mut matches =
            rows[at].filled().filter(|(_, cell)| cell.to_lowercase() == wanted).map(|(index, _)| index);
        match (matches.next(), matches.next()) {
            (Some(index), None) => return Ok((Some(at), index)),
            (Some(one), Some(two)) => {
                bail!("columns {} and {} are both \"{column}\"; give a number", one + 1, two + 1)
            }
            (None, _) => {}
        }
    }
    bail!("there is no column \"{column}\"; the columns are {}", rows[top].listed())
}

/// Without a name to look for, a row is taken as the header only if that is plain to see: it has several
/// cells, all of them words, and the column's cells below are all numbers, addresses or the like. To add a
/// header by mistake does less harm than to leave an item out.
fn header_above_data(rows: &[Row], top: usize, column: usize) -> Option<usize> {
    let is_data = |cell: &[u8]| cell.iter().any(|byte| byte.is_ascii_digit() || b"@./:".contains(byte));
    let is_words = rows[top].filled().count() > 1 && !rows[top].filled().any(|(_, cell)| is_data(cell));
    let mut below = rows[top + 1..]
        .iter()
        .map(|row| trimmed(row.cell(column)))
        .filter(|cell| !cell.is_empty())
        .peekable();
    (is_words && below.peek().is_some() && below.all(is_data)).then_some(top)
}
