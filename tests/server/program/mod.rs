//! The `bloomline` program, as a user runs it.

mod backup;
mod cluster;
mod connections;
mod files;
mod listing;
mod live;
mod lost_replies;
mod misreads;
mod rebuild;
mod sets;

use std::io::Write;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::prelude::*;

/// A folder to run the program in, and the server that it talks to.
pub struct User {
    folder: TempDir,
    url: String,
}

#[derive(Debug)]
pub struct Said {
    pub out: Vec<u8>,
    pub summary: String,
}

impl User {
    pub fn of(server: &Server) -> Self {
        let url = if server.port > 0 { format!("redis://127.0.0.1:{}", server.port) } else { server.url(2) };
        Self { folder: TempDir::new().unwrap(), url }
    }

    /// Its URL is a socket that does not exist.
    pub fn alone() -> Self {
        let folder = TempDir::new().unwrap();
        Self { url: format!("unix://{}/none", folder.path().display()), folder }
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.folder.path().join(name), bytes).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.folder.path().join(name)).unwrap()
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.folder.path().join(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.folder.path().join(name).exists()
    }

    pub fn files(&self) -> usize {
        self.folder.path().read_dir().unwrap().count()
    }

    pub fn spawn(&self, line: &str) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bloomline"));
        command.args(line.split(' ')).env("BLOOMLINE_URL", &self.url).current_dir(&self.folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub fn pipe(&self, line: &str, input: &[u8]) -> Result<Said, String> {
        let mut child = self.spawn(line);
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            finish(child)
        })
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Said {
        self.pipe(line, b"").unwrap()
    }

    #[track_caller]
    pub fn output(&self, line: &str) -> String {
        String::from_utf8(self.run(line).out).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, line: &str, cause: &str) {
        assert_contains(self.pipe(line, b"").unwrap_err(), cause);
    }
}

/// The error is the last line that the program printed, which must be its only complaint.
pub fn finish(child: Child) -> Result<Said, String> {
    let output = child.wait_with_output().unwrap();
    let summary = String::from_utf8(output.stderr).unwrap();
    if output.status.success() {
        return Ok(Said { out: output.stdout, summary });
    }
    let (_, failure) = summary.split_once("bloomline: ").unwrap_or_else(|| panic!("{summary}"));
    assert_eq!(failure.lines().count(), 1, "{summary}");
    Err(failure.into())
}

pub fn list(prefix: &str, numbers: std::ops::Range<usize>) -> String {
    items(prefix, numbers).join("\n") + "\n"
}

pub fn keys(client: &mut Client) -> Vec<String> {
    client.get::<std::collections::BTreeSet<String>>("KEYS *").into_iter().collect()
}
