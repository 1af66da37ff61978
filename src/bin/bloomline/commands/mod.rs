//! The things that the program does.

mod add;
mod backup;
mod check;
mod export;
mod list;
mod load;
mod rebuild;
mod remove;

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use self::export::Export;
use crate::args::{Arguments, Command, Target};
use crate::input::Input;
use crate::server::{self, Link, RemoteSet};
use crate::set::{self, Set};
use crate::{interrupt, local, report, set_file};

const AUTO_NEEDS_A_SERVER: &str = "--shards auto needs a server; with --file, give a number";

pub fn run(Arguments { command, url }: Arguments) -> Result<()> {
    let _lock = match &command {
        Command::Add { target, .. } | Command::Rebuild { target, .. } | Command::Remove { target, .. } => {
            target.file.as_deref().map(lock).transpose()?
        }
        Command::Save { file, .. } => Some(lock(file)?),
        _ => None,
    };
    match command {
        Command::Add { target, files, reading, replace: false, .. } => {
            add::run(&url, &target, &Input::new(files, reading)?)
        }
        Command::Add { target, files, reading, replace: true, force } => {
            rebuild::run(&url, &target, &Export::Files(Input::new(files, reading)?), force)
        }
        Command::Rebuild { target, export, settle, force, reading } => {
            rebuild::run(&url, &target, &Export::Command { words: export, reading, settle }, force)
        }
        Command::Check { target, list, reading, absent } => {
            let input = Input::new(list, reading)?;
            check::run(&mut *open(&url, &target)?, &input, absent)
        }
        Command::Remove { target, list, reading, force } => {
            let input = Input::new(list, reading)?;
            remove::run(&target.name, &mut *open(&url, &target)?, input, force)
        }
        Command::Save { name, file } => backup::save(open_on_server(&url, &name, None)?, &name, &file),
        Command::Restore { name, file, replace, force } => {
            backup::restore(&url, &name, &file, replace, force)
        }
        Command::List(listing) => list::run(&Link::connect(&url)?, &listing),
    }
}

/// The set, which must exist and be as the options say.
fn open(url: &str, target: &Target) -> Result<Box<dyn Set>> {
    let mut set = match &target.file {
        Some(path) => local::open(path)?,
        None => Box::new(open_on_server(url, &target.name, target.shards())?),
    };
    target.check(&mut *set).map(|()| set)
}

fn open_on_server(url: &str, name: &str, shards: Option<u32>) -> Result<RemoteSet> {
    let mut link = Link::connect(url)?;
    let found = server::find(&mut link, name, shards)?;
    let shards = found.with_context(|| {
        format!("there is no filter at {name}; bloomline list shows those that there are")
    })?;
    RemoteSet::open(link, set::keys(name, shards))
}

/// Keeps a second program from writing the file meanwhile. The lock is on the folder, since the file is replaced.
fn lock(path: &Path) -> Result<File> {
    let (_, folder) = set_file::resolve(path);
    let (file, mut has_said) = (File::open(&folder).with_context(|| folder.display().to_string())?, false);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => {
                return Err(error).context(format!("cannot lock {}", folder.display()));
            }
            Err(TryLockError::WouldBlock) => interrupt::check()?,
        }
        if !std::mem::replace(&mut has_said, true) {
            report::say(format_args!("waiting for another bloomline that writes in {}", folder.display()));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}
