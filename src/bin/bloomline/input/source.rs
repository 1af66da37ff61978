//! Where input comes from: a file, standard input, or a command's output.

use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::report;

#[derive(Clone)]
pub struct Source {
    /// A path, or words for messages.
    pub name: PathBuf,
    /// What is read in place of the path.
    held: Option<Arc<File>>,
    /// `None` for a pipe, which can be read only once.
    pub bytes: Option<u64>,
}

impl Source {
    /// `-` is standard input.
    pub fn at(path: PathBuf) -> Result<Self> {
        if path.as_os_str() == "-" {
            return Ok(Self::pipe("standard input", io::stdin().as_fd().try_clone_to_owned()?));
        }
        let facts = path.metadata().with_context(|| path.display().to_string())?;
        ensure!(!facts.is_dir(), "{} is a folder", path.display());
        Ok(Self { name: path, held: None, bytes: facts.is_file().then_some(facts.len()) })
    }

    pub fn pipe(name: &str, pipe: OwnedFd) -> Self {
        Self { name: name.into(), held: Some(Arc::new(pipe.into())), bytes: None }
    }

    pub fn open(&self) -> io::Result<File> {
        let mut file = self.held.as_ref().map_or_else(|| File::open(&self.name), |held| held.try_clone())?;
        if self.bytes.is_some() {
            file.rewind()?;
        }
        Ok(file)
    }

    /// Copies a pipe into a file without a name, which goes when the program ends. `watch` can stop the wait.
    pub fn spool(self, mut watch: impl FnMut() -> Result<()>) -> Result<Self> {
        if self.bytes.is_some() {
            return Ok(self);
        }
        let (name, bar) = (self.name.clone(), report::progress("Reading", None));
        let shown = bar.clone();
        let copier = std::thread::spawn(move || -> io::Result<_> {
            let mut file = tempfile::tempfile()?;
            let mut pipe = io::BufReader::with_capacity(1 << 18, shown.wrap_read(self.open()?));
            Ok((io::copy(&mut pipe, &mut file)?, file))
        });
        while !copier.is_finished() {
            watch()?;
            std::thread::sleep(Duration::from_millis(10));
        }
        // Ctrl-C also ends the program that feeds the pipe, which would look like the end of the input.
        watch()?;
        let (bytes, file) =
            copier.join().ok().context("the input could not be read")?.with_context(|| {
                format!("copying {} to {} (see TMPDIR)", name.display(), std::env::temp_dir().display())
            })?;
        Ok(Self { name, held: Some(Arc::new(file)), bytes: Some(bytes) })
    }
}
