//! Where a rebuild gets its items: from files, or from a command that it runs.

use std::ffi::OsString;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::args::Reading;
use crate::input::Input;

pub enum Export {
    Files(Input),
    Command { words: Vec<OsString>, reading: Reading, settle: Duration },
}

/// The command, while it runs. It is killed if the rebuild ends first.
pub struct Running(Option<Child>);

impl Export {
    /// How far apart a write to the database and its write to the set may be.
    pub fn settle(&self) -> Duration {
        if let Self::Command { settle, .. } = self { *settle } else { Duration::ZERO }
    }

    pub fn start(&self) -> Result<(Input, Running)> {
        let (words, reading) = match self {
            Self::Files(input) => return Ok((input.clone(), Running(None))),
            Self::Command { words, reading, .. } => (words, reading.clone()),
        };
        let mut command = Command::new(&words[0]);
        let child = command.args(&words[1..]).stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("cannot run {}", words[0].display()))?;
        let output = child.stdout.take().context("the command has no output")?;
        Ok((Input::of_command(output, reading), Running(Some(child))))
    }
}

impl Running {
    /// Waits for the command's end. One that fails may have printed only a part of the items.
    pub fn finish(&mut self, mut watch: impl FnMut() -> Result<()>) -> Result<()> {
        while let Some(child) = &mut self.0 {
            watch()?;
            if let Some(status) = child.try_wait()? {
                ensure!(status.success(), "the command failed, with {status}");
                break;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| drop(child.kill().and_then(|()| child.wait())));
    }
}
