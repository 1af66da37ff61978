//! A table in CSV. Each row keeps its own text, which the `csv` crate's reader would not give.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;
use csv_core::ReadRecordResult;

use super::file;
use super::row::Row;
use super::rows::{DELIMITERS, LONGEST_LINE, Rows, at_line, ends_in_a_url, without_comment};
use super::table::{FIRST_ROWS, Table};
use crate::args::Reading;

const MOST_COLUMNS: usize = 16384;

/// `csv_core`'s parser, with room for the longest row.
struct Parser {
    inner: csv_core::Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Parser {
    fn new(delimiter: u8) -> Self {
        let inner = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
        Self { inner, bytes: vec![0; LONGEST_LINE + 1], ends: vec![0; MOST_COLUMNS] }
    }

    /// Appends the next row's cells and text to `row`. Returns whether the input ended within it.
    #[inline(always)]
    fn read(&mut self, input: &mut impl BufRead, row: &mut Row) -> Result<bool> {
        let (mut filled, mut columns, line) = (0, 0, row.line);
        loop {
            let block = input.fill_buf()?;
            let (outcome, read, written, ended) =
                self.inner.read_record(block, &mut self.bytes[filled..], &mut self.ends[columns..]);
            let at_end = block.is_empty();
            row.text.extend_from_slice(&block[..read]);
            input.consume(read);
            (filled, columns) = (filled + written, columns + ended);
            match outcome {
                ReadRecordResult::OutputEndsFull => bail!("line {line} has over {MOST_COLUMNS} columns"),
                _ if row.text.len() > LONGEST_LINE => {
                    bail!(
                        "line {line} is over the limit of {LONGEST_LINE} bytes, or has a quote that is not closed"
                    )
                }
                ReadRecordResult::Record | ReadRecordResult::End => {
                    row.bytes.extend_from_slice(&self.bytes[..filled]);
                    row.ends.extend_from_slice(&self.ends[..columns]);
                    return Ok(at_end);
                }
                _ => {}
            }
        }
    }
}

/// Takes the rest of a line end whose first byte has been taken.
#[inline(always)]
fn take_line_feed(input: &mut impl BufRead, text: &mut Vec<u8>) -> Result<()> {
    if text.ends_with(b"\r") && input.fill_buf()?.starts_with(b"\n") {
        text.push(b'\n');
        input.consume(1);
    }
    Ok(())
}

/// Takes a line without looking for quotes in it.
fn take_line(input: &mut impl BufRead, text: &mut Vec<u8>) -> Result<()> {
    while let Some(&byte) = input.fill_buf()?.first() {
        input.consume(1);
        text.push(byte);
        if b"\r\n".contains(&byte) || text.len() > LONGEST_LINE {
            break;
        }
    }
    take_line_feed(input, text)
}

/// A quote that is not closed swallows the rows after it. Files with tabs are often written with no quoting, and there
/// a second one may close it and leave a row's tabs in a cell. Tabs that indent a line are no sign of that.
fn has_stray_quote(row: &Row, delimiter: u8) -> bool {
    let tabs = |column| {
        row.cell(column).split_str("\n").map(|line| line.trim_start().find_iter("\t").count()).sum::<usize>()
    };
    let holds_a_row = |column| tabs(column) >= (row.columns() - 1).max(1);
    row.text.find_iter("\"").count() % 2 == 1 || delimiter == b'\t' && (0..row.columns()).any(holds_a_row)
}

/// The row without its comment, and without spaces before quotes, after which the parser would take those as text.
/// `None` means that the row goes on, within such a quote.
fn tidied(text: &[u8], delimiter: u8, comment: Option<&str>) -> Result<Option<Vec<u8>>> {
    let (mut out, mut cell_start, mut is_quoted) = (Vec::new(), 0, false);
    for (at, &byte) in text.iter().enumerate() {
        let cell = &out[cell_start..];
        if !is_quoted && comment.is_some_and(|sign| text[at..].starts_with_str(sign)) && !ends_in_a_url(cell)
        {
            ensure!(
                text[at..].trim_end().find_byteset(b"\r\n").is_none(),
                "its comment has a quote that is not closed"
            );
            out.truncate(cell_start + cell.trim_end().len());
            break;
        } else if byte == b'"' && cell.iter().all(|&before| before == b' ') {
            out.truncate(cell_start);
            is_quoted = true;
        } else if byte == b'"' && cell.starts_with(b"\"") {
            is_quoted = !is_quoted;
        }
        out.push(byte);
        if byte == delimiter && !is_quoted {
            cell_start = out.len();
        }
    }
    Ok((!is_quoted).then_some(out))
}

/// The delimiter that most of the first rows have outside quotes. A rare one is taken to be part of an item.
fn sniff(start: &[u8], comment: Option<&str>) -> Result<u8> {
    let lines: Vec<_> =
        start.split(|byte| b"\r\n".contains(byte)).map(|line| without_comment(line, comment)).collect();
    let unquoted: Vec<u8> = lines.join(&b'\n').split_str("\"").step_by(2).flatten().copied().collect();
    let rows = || unquoted.split_str("\n").filter(|row| !row.is_empty()).take(FIRST_ROWS);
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

pub fn read(input: impl Read, delimiter: Option<u8>, reading: &Reading, rows: &mut impl Rows) -> Result<()> {
    let ((start, input), comment) = (file::peek(input, 64 << 10)?, reading.comment.as_deref());
    let delimiter = delimiter.map_or_else(|| sniff(&start, comment), Ok)?;
    let (mut input, mut parser) = (BufReader::with_capacity(256 << 10, input), Parser::new(delimiter));
    let (mut table, mut row, mut line) = (Table::of_text(reading, rows), Row::default(), 1);
    while let next @ [first, ..] = input.fill_buf()? {
        row.restart(line);
        line += 1;
        let is_comment = comment.is_some_and(|sign| next.starts_with_str(sign));
        if is_comment || b"\r\n".contains(first) {
            *(if is_comment { &mut table.totals().comments } else { &mut table.totals().empty }) += 1;
            take_line(&mut input, &mut row.text)?;
            ensure!(
                row.text.len() <= LONGEST_LINE,
                "line {} is over the limit of {LONGEST_LINE} bytes",
                row.line
            );
            continue;
        }
        let at_end = parser.read(&mut input, &mut row)?;
        take_line_feed(&mut input, &mut row.text)?;
        let is_odd =
            row.bytes.iter().fold(false, |is_odd, byte| is_odd | matches!(byte, b'"' | b'\r' | b'\n'));
        if is_odd && memchr::memchr2(b'\r', b'\n', &row.bytes).is_some() {
            let is_open = at_end && row.text.ends_with(b"\n") || has_stray_quote(&row, delimiter);
            ensure!(!is_open, "line {} has a quote that is not closed", row.line);
            line += row.bytes.find_iter("\n").count() as u64;
        }
        if is_odd && row.text.contains_str(" \"") || comment.is_some_and(|sign| row.text.contains_str(sign)) {
            let (mut text, number) = (std::mem::take(&mut row.text), row.line);
            let tidy = loop {
                if let Some(tidy) =
                    tidied(&text, delimiter, comment).map_err(|error| at_line(error, number))?
                {
                    break tidy;
                }
                let len = text.len();
                while !text[len..].contains(&b'"') {
                    let is_left = !input.fill_buf()?.is_empty() && text.len() < LONGEST_LINE / 16;
                    ensure!(is_left, "line {number} has a quote that is not closed");
                    take_line(&mut input, &mut text)?;
                    line += 1;
                }
            };
            row.restart(number);
            parser.inner.reset();
            parser.read(&mut &tidy[..], &mut row)?;
            parser.inner.reset();
            row.text = text;
        }
        table.push(&row)?;
    }
    table.finish()
}
