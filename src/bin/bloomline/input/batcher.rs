//! Turning the rows of a file into batches of trimmed items.

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use super::batch::Batch;
use super::item;
use super::rows::{DELIMITERS, Rows};
use super::totals::{SAMPLE, Totals};

/// Trims and counts items, and hands them on in batches.
pub(super) struct Batcher<S> {
    exact: bool,
    totals: Totals,
    /// `None` if the items are only counted.
    batch: Option<Batch>,
    send: S,
}

impl<S: FnMut(Batch) -> Result<()>> Batcher<S> {
    /// With `exact`, items stay as they are.
    pub(super) fn new(exact: bool, batch: Option<Batch>, send: S) -> Self {
        Self { exact, totals: Totals::default(), batch, send }
    }

    fn clean<'a>(&mut self, raw: &'a [u8]) -> Result<&'a [u8]> {
        let trimmed = item::trimmed(raw);
        self.totals.trimmed += u64::from(!trimmed.is_empty() && trimmed.len() < raw.len());
        item::unwrapped(trimmed)
    }

    /// Sends the last batch, even if it is empty.
    pub(super) fn finish(self) -> Result<Totals> {
        self.batch.map_or(Ok(()), self.send).map(|()| self.totals)
    }
}

impl<S: FnMut(Batch) -> Result<()>> Rows for Batcher<S> {
    #[inline(always)]
    fn row(&mut self, raw: &[u8], row: Option<&[u8]>) -> Result<()> {
        let item = if self.exact || item::is_clean(raw) { raw } else { self.clean(raw)? };
        if item.is_empty() {
            self.totals.empty += 1;
            return Ok(());
        }
        ensure!(
            row.is_none() || !item.iter().fold(false, |found, byte| found | matches!(byte, b'\r' | b'\n')),
            "the item has a line break in it"
        );
        if self.totals.items < SAMPLE {
            self.totals.first.get_or_insert_with(|| item.into());
            self.totals.delimited += u64::from(row.is_none() && item.find_byteset(DELIMITERS).is_some());
        }
        self.totals.items += 1;
        let Some(batch) = &mut self.batch else { return Ok(()) };
        batch.push(item, row.unwrap_or(item));
        if batch.is_full() { (self.send)(batch.take()) } else { Ok(()) }
    }

    fn echo(&mut self, text: &[u8]) {
        self.batch.iter_mut().for_each(|batch| batch.push_header(text));
    }

    fn totals(&mut self) -> &mut Totals {
        &mut self.totals
    }
}
