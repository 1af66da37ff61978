//! Lists and tables as people save them, as batches of items.

pub mod batch;
mod batcher;
mod file;
mod header;
mod list;
mod rows;
mod sheet;
mod table;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;

use self::batch::Batch;
use self::batcher::{Batcher, Totals};
use self::file::Opened;
use self::rows::Rows;
use crate::args::Reading;
use crate::{interrupt, report};

#[derive(Clone)]
pub struct Input {
    /// `-` is standard input.
    paths: Vec<PathBuf>,
    reading: Reading,
}

impl Input {
    pub fn new(paths: impl IntoIterator<Item = PathBuf>, reading: Reading) -> Result<Self> {
        let mut paths: Vec<_> = paths.into_iter().collect();
        if paths.is_empty() {
            paths.push("-".into());
        }
        for path in paths.iter().filter(|path| !is_stdin(path)) {
            ensure!(!path.metadata().with_context(|| label(path))?.is_dir(), "{} is a folder", label(path));
        }
        Ok(Self { paths, reading })
    }

    /// The bytes of all the files, unless one is a pipe.
    fn bytes(&self) -> Option<u64> {
        self.paths.iter().map(|path| regular_size(path)).sum()
    }

    /// Reads all that can be read twice, so that a bad file is refused before anything is written. Returns
    /// the number of items, unless some come from a pipe.
    pub fn count(&self) -> Result<Option<u64>> {
        let paths = self.paths.iter().filter(|path| regular_size(path).is_some()).cloned().collect();
        let mut batches = Self { paths, reading: self.reading.clone() }.start("Counting", None);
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
            for path in &self.paths {
                read(path, &self.reading, &shown, &mut rows).with_context(|| label(path))?;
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
    pub fn totals(self) -> Totals {
        self.totals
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

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn regular_size(path: &Path) -> Option<u64> {
    path.metadata()
        .ok()
        .filter(|it| it.is_file() && !is_stdin(path) && !path.starts_with("/dev"))
        .map(|it| it.len())
}

fn label(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

fn read(path: &Path, reading: &Reading, bar: &ProgressBar, rows: &mut impl Rows) -> Result<()> {
    let (column, name) = (reading.column.as_deref(), path.to_string_lossy().to_lowercase());
    let has_extension =
        |extension| name.trim_end_matches(".gz").trim_end_matches(".zst").ends_with(extension);
    let delimiter = reading.delimiter.as_deref().or(has_extension(".tsv").then_some("tab"));
    let delimiter = delimiter.map(|it| if it == "tab" { b'\t' } else { it.as_bytes()[0] });
    match file::open(path, bar)? {
        Opened::Workbook(bytes) => {
            let text = sheet::as_csv(bytes, reading.sheet.as_deref())?;
            table::read(&text[..], Some(b','), column, rows)
        }
        Opened::Text(_) if reading.sheet.is_some() => bail!("--sheet is for xlsx files, and this is text"),
        Opened::Text(text) if column.is_some() || delimiter.is_some() || has_extension(".csv") => {
            table::read(text, delimiter, column, rows)
        }
        Opened::Text(text) => list::read(text, rows),
    }
}
