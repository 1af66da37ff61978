//! Lists and tables as people save them, as batches of items.

pub mod batch;
mod batcher;
mod csv;
mod file;
mod header;
mod item;
mod list;
mod row;
mod rows;
mod sheet;
mod source;
mod table;
mod totals;

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;

use self::batch::Batch;
use self::batcher::Batcher;
use self::file::Opened;
use self::rows::Rows;
use self::source::Source;
pub use self::totals::Totals;
use crate::args::{Delimiter, Reading};
use crate::{interrupt, report};

#[derive(Clone)]
pub struct Input {
    sources: Vec<Source>,
    reading: Reading,
}

impl Input {
    /// No paths, or `-`, mean standard input.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>, reading: Reading) -> Result<Self> {
        let mut paths: Vec<_> = paths.into_iter().collect();
        if paths.is_empty() {
            paths.push("-".into());
        }
        Ok(Self { sources: paths.into_iter().map(Source::at).collect::<Result<_>>()?, reading })
    }

    pub fn of_command(output: impl Into<OwnedFd>, reading: Reading) -> Self {
        Self { sources: vec![Source::pipe("the command's output", output.into())], reading }
    }

    /// The bytes of all the files, unless one is a pipe.
    fn bytes(&self) -> Option<u64> {
        self.sources.iter().map(|source| source.bytes).sum()
    }

    pub fn has_pipe(&self) -> bool {
        self.bytes().is_none()
    }

    /// The same input with its pipes read to their ends, so that it can be read again. `watch` can stop the wait.
    pub fn spool(self, mut watch: impl FnMut() -> Result<()>) -> Result<Self> {
        let sources =
            self.sources.into_iter().map(|source| source.spool(&mut watch)).collect::<Result<_>>()?;
        Ok(Self { sources, ..self })
    }

    /// Reads all that can be read twice, so that a bad file is refused before anything is written. Returns
    /// the number of items, unless some come from a pipe.
    pub fn count(&self) -> Result<Option<u64>> {
        let sources = self.sources.iter().filter(|source| source.bytes.is_some()).cloned().collect();
        let mut batches = Self { sources, reading: self.reading.clone() }.start("Counting", None);
        batches.next().transpose()?;
        Ok(self.bytes().map(|_| batches.totals().items))
    }

    /// Starts to read the input into batches like `empty`. There is always at least one. `verb` labels the
    /// progress bar.
    pub fn batches(&self, verb: &'static str, empty: Batch) -> Batches {
        self.clone().start(verb, Some(empty))
    }

    fn start(self, verb: &'static str, batch: Option<Batch>) -> Batches {
        let (bar, (sender, queue)) = (report::progress(verb, self.bytes()), mpsc::sync_channel(1));
        let shown = bar.clone();
        let reader = std::thread::spawn(move || {
            let send = |batch| sender.send(batch).ok().context("the work has ended");
            let mut rows = Batcher::new(self.reading.exact, batch, send);
            for source in &self.sources {
                read(source, &self.reading, &shown, &mut rows)
                    .with_context(|| source.name.display().to_string())?;
            }
            rows.finish()
        });
        Batches { queue, reader: Some(reader), bar, totals: Totals::default() }
    }
}

/// Batches that another thread reads ahead. After a failure that thread is left behind, since it may be
/// waiting for a pipe.
pub struct Batches {
    queue: Receiver<Batch>,
    reader: Option<JoinHandle<Result<Totals>>>,
    bar: ProgressBar,
    totals: Totals,
}

impl Batches {
    /// The totals of the whole input. They are zero until the last batch has been taken.
    pub fn totals(mut self) -> Totals {
        std::mem::take(&mut self.totals)
    }

    /// Hides the progress bar while `work` prints.
    pub fn quietly<T>(&self, work: impl FnOnce() -> T) -> T {
        self.bar.suspend(work)
    }

    fn receive(&mut self) -> Result<Option<Batch>> {
        loop {
            let received = self.queue.recv_timeout(Duration::from_millis(50));
            // Check for Ctrl-C after receiving. It also ends the program that feeds a pipe, which would look
            // like the end of the input.
            interrupt::check()?;
            match received {
                Ok(batch) => return Ok(Some(batch)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        if let Some(reader) = self.reader.take() {
            self.totals = reader.join().ok().context("the input could not be read")??;
        }
        Ok(None)
    }
}

impl Iterator for Batches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        self.receive().transpose()
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn read(source: &Source, reading: &Reading, bar: &ProgressBar, rows: &mut impl Rows) -> Result<()> {
    let (text, had_mark) = match file::open(bar.wrap_read(source.open()?), reading.exact)? {
        Opened::Workbook(bytes) => return sheet::read(&bytes, reading, rows),
        Opened::Text { .. } if reading.sheet.is_some() => bail!("--sheet is for workbooks, and this is text"),
        Opened::Text { text, had_mark } => (text, had_mark),
    };
    let name = source.name.to_string_lossy().to_lowercase();
    let has_extension =
        |extension| name.trim_end_matches(".gz").trim_end_matches(".zst").ends_with(extension);
    let delimiter = reading.delimiter.or(has_extension(".tsv").then_some(Delimiter::Sign('\t')));
    if delimiter.is_none() && reading.column.is_none() && !has_extension(".csv") {
        return list::read(text, reading, rows);
    }
    // A spreadsheet needs the mark to read the rows that `check` prints as UTF-8.
    rows.echo(if had_mark { "\u{feff}".as_bytes() } else { b"" });
    match delimiter {
        None => csv::read(text, None, reading, rows),
        Some(Delimiter::Sign(sign)) if sign.is_ascii() => csv::read(text, Some(sign as u8), reading, rows),
        Some(other) => list::read_table(text, other, reading, rows),
    }
}
