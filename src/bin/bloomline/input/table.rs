//! Taking the items out of a table's rows.

use anyhow::{Result, bail, ensure};

use super::header::{self, Place};
use super::item::trimmed;
use super::row::Row;
use super::rows::{LONGEST_LINE, Rows, at_line};
use super::totals::Totals;
use crate::args::Reading;

/// The header must be within so many rows of the start.
pub const FIRST_ROWS: usize = 100;

pub struct Table<'a, R> {
    reading: &'a Reading,
    rows: &'a mut R,
    /// In text, a cell's place depends on the delimiters before it, so a row of another length is suspect.
    is_text: bool,
    /// The rows so far, until the layout is known.
    first: Vec<Row>,
    layout: Option<Layout>,
}

#[derive(Clone, Copy)]
struct Layout {
    column: usize,
    /// The cells of the top row.
    columns: usize,
    /// No cell from this column on may be filled.
    most: usize,
}

impl<'a, R: Rows> Table<'a, R> {
    pub fn of_text(reading: &'a Reading, rows: &'a mut R) -> Self {
        Self { reading, rows, is_text: true, first: Vec::new(), layout: None }
    }

    pub fn of_sheet(reading: &'a Reading, rows: &'a mut R) -> Self {
        Self { is_text: false, ..Self::of_text(reading, rows) }
    }

    pub fn totals(&mut self) -> &mut Totals {
        self.rows.totals()
    }

    #[inline(always)]
    pub fn push(&mut self, row: &Row) -> Result<()> {
        if let Some(layout) = self.layout {
            return self.take(row, layout);
        }
        self.first.push(row.clone());
        let bytes: usize = self.first.iter().map(|row| row.text.len()).sum();
        if self.first.len() < FIRST_ROWS && bytes < LONGEST_LINE { Ok(()) } else { self.take_first() }
    }

    pub fn finish(mut self) -> Result<()> {
        self.take_first()
    }

    fn take_first(&mut self) -> Result<()> {
        let first = std::mem::take(&mut self.first);
        let Place { top, has_header, column } = header::find(&first, self.reading)?;
        let Some(top_row) = first.get(top) else { return Ok(()) };
        let most = match self.reading.column {
            None => column + 1,
            // A cell beyond the header's last means that a delimiter within a cell was not quoted.
            Some(_) if has_header && self.is_text => top_row.columns(),
            Some(_) => usize::MAX,
        };
        let layout = *self.layout.insert(Layout { column, columns: top_row.columns(), most });
        for (at, row) in first.iter().enumerate() {
            if at == top && has_header {
                self.rows.echo(&row.text);
                self.rows.echo(if matches!(row.text[..], [.., b'\r' | b'\n']) { b"" } else { b"\n" });
                self.totals().headers.push((row.line, row.text.clone()));
            } else if at < top && (has_header || row.columns() <= column) && row.filled().next().is_some() {
                self.totals().titles += 1;
            } else {
                self.take(row, layout)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn take(&mut self, row: &Row, Layout { column, columns, most }: Layout) -> Result<()> {
        let line = row.line;
        ensure!(
            (most..row.columns()).all(|extra| trimmed(row.cell(extra)).is_empty()),
            "line {line} has more cells than the rows above; quote them, or see --column and --delimiter"
        );
        if self.is_text && row.columns() != columns && row.filled().next().is_some() {
            ensure!(
                column < row.columns(),
                "line {line} has too few cells, so it has no column {}",
                column + 1
            );
            // The cells may have moved left, or only the last ones may have been left out.
            let (is_short, cell) = (row.columns() < columns, trimmed(row.cell(column)));
            let is_odd =
                |first: &Vec<u8>| !cell.is_empty() && header::is_value(first) != header::is_value(cell);
            ensure!(
                !(is_short && most == columns && self.totals().first.as_ref().is_some_and(is_odd)),
                "line {line} has too few cells, and what is in column {} is unlike the first item",
                column + 1
            );
            self.totals().uneven += 1;
        }
        if let Some((_, fault)) = row.faults.iter().find(|(at, _)| *at == column) {
            bail!("row {line}, column {}, has {fault}", column + 1);
        }
        self.rows.row(row.cell(column), Some(&row.text)).map_err(|error| at_line(error, line))
    }
}
