//! Text that has a row on each line and no quotes. Lines end in LF, CRLF or CR.

use std::io::BufRead;

use anyhow::{Result, ensure};
use bloomline::base::text;
use bstr::ByteSlice;

use super::item::trimmed;
use super::row::Row;
use super::rows::{LONGEST_LINE, Rows, at_line, without_comment};
use super::table::Table;
use crate::args::{Delimiter, Reading};

/// Visits each line with its number, and without its end.
#[inline(always)]
fn each_line(mut input: impl BufRead, mut visit: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
    // `unfinished` is the start of a line that goes on in the next block.
    let (mut unfinished, mut number, mut last_end) = (Vec::new(), 1, 0);
    let check = |len, number| {
        ensure!(len <= LONGEST_LINE, "line {number} is over the limit of {LONGEST_LINE} bytes");
        Ok(())
    };
    while let block @ [_, ..] = input.fill_buf()? {
        let mut start = 0;
        for end in text::positions(block, *b"\r\n") {
            let line = &block[start..end];
            if start == 0 && !unfinished.is_empty() {
                unfinished.extend_from_slice(line);
                check(unfinished.len(), number)?;
                visit(number, &std::mem::take(&mut unfinished))?;
                number += 1;
            } else if !line.is_empty() || [last_end, block[end]] != *b"\r\n" {
                visit(number, line)?;
                number += 1;
            }
            (start, last_end) = (end + 1, block[end]);
        }
        unfinished.extend_from_slice(&block[start..]);
        check(unfinished.len(), number)?;
        let len = block.len();
        input.consume(len);
    }
    if unfinished.is_empty() { Ok(()) } else { visit(number, &unfinished) }
}

/// The line without its comment, or `None` if that is all that it has.
fn content<'a>(line: &'a [u8], reading: &Reading) -> Option<&'a [u8]> {
    let content = without_comment(line, reading.comment.as_deref());
    if content.len() == line.len() {
        Some(line)
    } else {
        Some(content.trim_end()).filter(|it| !trimmed(it).is_empty())
    }
}

/// Reads an item from each line.
pub fn read(input: impl BufRead, reading: &Reading, rows: &mut impl Rows) -> Result<()> {
    if reading.comment.is_none() && !reading.header {
        return each_line(
            input,
            #[inline(always)]
            |number, line| rows.row(line, None).map_err(|error| at_line(error, number)),
        );
    }
    let mut wants_header = reading.header;
    each_line(input, |number, line| {
        match content(line, reading) {
            None => rows.totals().comments += 1,
            Some(header) if !trimmed(header).is_empty() && std::mem::take(&mut wants_header) => {
                rows.echo(&[line, b"\n"].concat());
                rows.totals().headers.push((number, header.into()));
            }
            Some(item) => rows.row(item, None).map_err(|error| at_line(error, number))?,
        }
        Ok(())
    })
}

/// Reads a table whose delimiter CSV has no place for.
pub fn read_table(
    input: impl BufRead,
    delimiter: Delimiter,
    reading: &Reading,
    rows: &mut impl Rows,
) -> Result<()> {
    let (mut table, mut row) = (Table::of_text(reading, rows), Row::default());
    each_line(input, |number, line| {
        let Some(content) = content(line, reading) else {
            table.totals().comments += 1;
            return Ok(());
        };
        ensure!(
            delimiter == Delimiter::Blanks || !content.contains(&b'"'),
            "line {number} has a quote, which needs an ASCII delimiter"
        );
        row.restart(number);
        row.text.extend(line);
        match delimiter {
            Delimiter::Blanks => content.fields().for_each(|cell| row.push(cell)),
            Delimiter::Sign(sign) => {
                content.split_str(sign.encode_utf8(&mut [0; 4]).as_bytes()).for_each(|cell| row.push(cell))
            }
        }
        table.push(&row)
    })?;
    table.finish()
}
