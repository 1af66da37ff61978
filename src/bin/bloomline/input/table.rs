//! A table in CSV, with commas, semicolons or tabs.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use csv_core::ReadRecordResult;

use super::header::{self, Row};
use super::{LONGEST_LINE, Rows, file};

const MOST_COLUMNS: usize = 16384;
/// The header must be within so many rows of the start.
const FIRST_ROWS: usize = 100;
const DELIMITERS: &[u8] = b",;\t";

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

    /// Such a quote would swallow the rows after it.
    fn has_stray_quote(&self) -> bool {
        memchr::memchr2(b'\r', b'\n', self.row()).is_some() && self.raw.find_iter("\"").count() % 2 == 1
    }

    fn row(&self) -> &[u8] {
        self.raw.strip_suffix(b"\n").or(self.raw.strip_suffix(b"\r")).unwrap_or(&self.raw)
    }

    fn cell(&self, column: usize) -> &[u8] {
        let start = column.checked_sub(1).and_then(|before| self.ends.get(before)).copied().unwrap_or(0);
        self.ends[..self.columns].get(column).map_or(&[], |&end| &self.cells[start..end])
    }
}

fn sniff(start: &[u8]) -> u8 {
    // Other signs are hidden, because lists of URLs or phone numbers would be split at them.
    let hide =
        |&byte: &u8| if byte.is_ascii_alphanumeric() || b",;\t\"\r\n".contains(&byte) { byte } else { b'x' };
    let sample: Vec<_> = start.iter().map(hide).collect();
    let found = csv_nose::Sniffer::new().sniff_bytes(&sample).map(|it| it.dialect.delimiter);
    found.ok().filter(|it| DELIMITERS.contains(it)).unwrap_or(DELIMITERS[0])
}

pub fn read(
    input: impl Read,
    delimiter: Option<u8>,
    column: Option<&str>,
    rows: &mut impl Rows,
) -> Result<()> {
    let (start, input) = file::peek(input, 64 << 10)?;
    let mut reader = Reader {
        input: BufReader::with_capacity(256 << 10, input),
        parser: csv_core::ReaderBuilder::new().delimiter(delimiter.unwrap_or_else(|| sniff(&start))).build(),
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
    for row in &first[header.map_or(0, |at| at + 1)..] {
        rows.row(row.cell(index), Some(&row.text)).with_context(|| format!("line {}", row.line))?;
    }
    while reader.advance()? {
        let has_others =
            || (0..reader.columns).any(|other| other != index && !reader.cell(other).trim().is_empty());
        ensure!(
            column.is_some() || !has_others(),
            "line {} has several columns; choose one with --column",
            reader.line
        );
        rows.row(reader.cell(index), Some(reader.row())).with_context(|| format!("line {}", reader.line))?;
    }
    Ok(())
}
