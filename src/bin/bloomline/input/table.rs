//! A table in CSV, with commas, semicolons or tabs.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use csv_core::ReadRecordResult;

use super::file;
use super::header::{self, Row};
use super::rows::{DELIMITERS, LONGEST_LINE, Rows};

const MOST_COLUMNS: usize = 16384;
/// The header must be within so many rows of the start.
const FIRST_ROWS: usize = 100;

/// The rows of a table, each with its own text, which the `csv` crate's reader does not keep.
struct Reader<R> {
    input: R,
    parser: csv_core::Reader,
    raw: Vec<u8>,
    /// The cells end to end, and where each of the first `columns` ends.
    cells: Vec<u8>,
    ends: Vec<usize>,
    columns: usize,
    /// The line on which the row ends.
    line: u64,
}

impl<R: BufRead> Reader<R> {
    /// Moves to the next row, and says whether there is one.
    fn advance(&mut self) -> Result<bool> {
        let mut filled = 0;
        self.columns = 0;
        self.raw.clear();
        self.line = self.parser.line().max(self.line + 1);
        loop {
            let block = self.input.fill_buf()?;
            let (outcome, read, written, ended) =
                self.parser.read_record(block, &mut self.cells[filled..], &mut self.ends[self.columns..]);
            let (text, at_end) = (&block[..read], block.is_empty());
            // The ends of empty lines come before a row.
            let skipped =
                if self.raw.is_empty() { text.find_not_byteset(b"\r\n").unwrap_or(read) } else { 0 };
            self.raw.extend_from_slice(&text[skipped..]);
            self.input.consume(read);
            (filled, self.columns) = (filled + written, self.columns + ended);
            let line = self.line;
            match outcome {
                ReadRecordResult::End => return Ok(false),
                ReadRecordResult::OutputEndsFull => bail!("line {line} has over {MOST_COLUMNS} columns"),
                _ if self.raw.len() > LONGEST_LINE => {
                    bail!(
                        "line {line} is over the limit of {LONGEST_LINE} bytes, or has a quote that is not closed"
                    )
                }
                ReadRecordResult::Record => {
                    let is_open = at_end && self.raw.ends_with(b"\n") || self.has_stray_quote();
                    ensure!(!is_open, "line {line} has a quote that is not closed");
                    return Ok(true);
                }
                _ => {}
            }
        }
    }

    /// Such a quote swallows the rows after it. A second one may close it, and leave a row's tabs in a cell.
    fn has_stray_quote(&self) -> bool {
        let holds_a_row = |column| self.cell(column).find_iter("\t").count() >= (self.columns - 1).max(1);
        memchr::memchr2(b'\r', b'\n', self.row()).is_some()
            && (self.raw.find_iter("\"").count() % 2 == 1 || (0..self.columns).any(holds_a_row))
    }

    fn row(&self) -> &[u8] {
        self.raw.strip_suffix(b"\n").or(self.raw.strip_suffix(b"\r")).unwrap_or(&self.raw)
    }

    fn cell(&self, column: usize) -> &[u8] {
        let start = column.checked_sub(1).and_then(|before| self.ends.get(before)).copied().unwrap_or(0);
        self.ends[..self.columns].get(column).map_or(&[], |&end| &self.cells[start..end])
    }
}

/// The delimiter that most of the first rows have outside quotes. A rare one is taken to be part of an item.
fn sniff(start: &[u8]) -> Result<u8> {
    let unquoted: Vec<u8> = start.split_str("\"").step_by(2).flatten().copied().collect();
    let rows =
        || unquoted.split(|byte| b"\r\n".contains(byte)).filter(|row| !row.is_empty()).take(FIRST_ROWS);
    let rows_with = |sign: &u8| rows().filter(|row| row.contains(sign)).count();
    let most = DELIMITERS.iter().map(rows_with).max().unwrap_or(0).max(rows().count().div_ceil(2)).max(1);
    let mut best = DELIMITERS.iter().filter(|sign| rows_with(sign) == most);
    match (best.next(), best.next()) {
        // A wrong guess would give wrong items in silence.
        (Some(&one), Some(&other)) => bail!(
            "the cells may be divided by {:?} or by {:?}; say which with --delimiter",
            char::from(one),
            char::from(other)
        ),
        (found, _) => Ok(found.copied().unwrap_or(b',')),
    }
}

pub fn read(
    input: impl Read,
    delimiter: Option<u8>,
    column: Option<&str>,
    rows: &mut impl Rows,
) -> Result<()> {
    let (start, input) = file::peek(input, 64 << 10)?;
    let delimiter = delimiter.map_or_else(|| sniff(&start), Ok)?;
    let mut reader = Reader {
        input: BufReader::with_capacity(256 << 10, input),
        parser: csv_core::ReaderBuilder::new().delimiter(delimiter).build(),
        raw: Vec::new(),
        cells: vec![0; LONGEST_LINE + 1],
        ends: vec![0; MOST_COLUMNS],
        columns: 0,
        line: 0,
    };
    let (mut first, mut bytes) = (Vec::new(), 0);
    while first.len() < FIRST_ROWS && bytes < LONGEST_LINE && reader.advance()? {
        let cells = (0..reader.columns).map(|column| reader.cell(column).to_vec()).collect();
        first.push(Row { cells, text: reader.row().to_vec(), line: reader.line });
        bytes += reader.raw.len();
    }
    let (header, index) = header::find(&first, column)?;
    header.inspect(|&at| rows.header(&first[at].text));
    // A cell beyond the header's last means that a delimiter within a cell was not quoted.
    let width = header.map(|at| first[at].cells.len()).unwrap_or(if column.is_some() {
        MOST_COLUMNS
    } else {
        index + 1
    });
    let mut take = |line, text: &[u8], item: &[u8], is_too_wide: bool| {
        ensure!(
            !is_too_wide,
            "line {line} has more cells than the rows above; quote them, or see --column and --delimiter"
        );
        // The parser takes a quote after a space as text.
        let quoted =
            item.strip_prefix(b" ").and_then(|rest| rest.trim().strip_prefix(b"\"")?.strip_suffix(b"\""));
        rows.row(quoted.unwrap_or(item), Some(text)).with_context(|| format!("line {line}"))
    };
    for row in &first[header.map_or(0, |at| at + 1)..] {
        take(
            row.line,
            &row.text,
            row.cell(index),
            row.cells.iter().skip(width).any(|cell| !cell.trim().is_empty()),
        )?;
    }
    while reader.advance()? {
        let is_too_wide = (width..reader.columns).any(|extra| !reader.cell(extra).trim().is_empty());
        take(reader.line, reader.row(), reader.cell(index), is_too_wide)?;
    }
    Ok(())
}
