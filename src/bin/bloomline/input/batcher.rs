//! Turning the rows of a file into batches of trimmed items.

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use super::batch::Batch;
use super::rows::{DELIMITERS, Rows, trimmed};
use crate::report::counted;

/// How many of a list's first items are searched for delimiters, to tell whether it is really a table.
const SAMPLE: u64 = 100;

/// What was counted while the input was read.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub items: u64,
    trimmed: u64,
    /// How many of a list's first [`SAMPLE`] items have a table's delimiter in them.
    delimited: u64,
}

impl Totals {
    /// Warnings about the input, to append to a command's summary line. Empty if there are none.
    pub fn remark(self) -> String {
        let trimmed = format!("; spaces were trimmed from {}", counted(self.trimmed, "item"));
        let remarks = [
            (self.trimmed > 0, &trimmed[..]),
            (
                self.delimited == self.items.clamp(2, SAMPLE),
                "; whole lines were taken as items, though they look like a table's rows (see --column)",
            ),
        ];
        remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark)).collect()
    }
}

/// Trims and counts items, and hands them on in batches.
pub(super) struct Batcher<S> {
    exact: bool,
    totals: Totals,
    /// `None` if the items are only counted.
    batch: Option<Batch>,
    send: S,
}

impl<S: FnMut(Batch) -> Result<()>> Batcher<S> {
    /// With `exact`, items are not trimmed.
    pub(super) fn new(exact: bool, batch: Option<Batch>, send: S) -> Self {
        Self { exact, totals: Totals::default(), batch, send }
    }

    /// Sends the last batch, even if it is empty.
    pub(super) fn finish(self) -> Result<Totals> {
        self.batch.map_or(Ok(()), self.send).map(|()| self.totals)
    }
}

impl<S: FnMut(Batch) -> Result<()>> Rows for Batcher<S> {
    #[inline(always)]
    fn row(&mut self, raw: &[u8], row: Option<&[u8]>) -> Result<()> {
        let item = if self.exact { raw } else { trimmed(raw) };
        if item.is_empty() {
            return Ok(());
        }
        ensure!(row.is_none() || item.find_byteset(b"\r\n").is_none(), "the item has a line break in it");
        if self.totals.items < SAMPLE && row.is_none() {
            self.totals.delimited += u64::from(item.find_byteset(DELIMITERS).is_some());
        }
        self.totals.items += 1;
        self.totals.trimmed += u64::from(item.len() < raw.len());
        let Some(batch) = &mut self.batch else { return Ok(()) };
        batch.push(item, row.unwrap_or(item));
        if batch.is_full() { (self.send)(batch.take()) } else { Ok(()) }
    }

    fn header(&mut self, row: &[u8]) {
        self.batch.iter_mut().for_each(|batch| batch.push_header(row));
    }
}
