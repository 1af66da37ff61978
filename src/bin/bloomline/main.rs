//! The `bloomline` program: from files of items to a filter, and back to answers.
//!
//! | Part | Job |
//! |---|---|
//! | [`args`] | The command line |
//! | [`commands`] | One file for each thing that the program does |
//! | [`input`] | Lists and tables as people save them, as batches of items |
//! | [`set`] | A set, which is one filter or several shards, wherever it is kept |
//! | [`shape`] | What a new set is created from |
//! | [`server`] | Sets on a server or a cluster, and rebuilding them there |
//! | [`witnesses`] | Noticing that a set has lost a run's changes |
//! | [`local`], [`set_file`] | A set in a file, and that file's format |

mod args;
mod commands;
mod input;
mod interrupt;
mod local;
mod report;
mod server;
mod set;
mod set_file;
mod shape;
mod witnesses;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let arguments = match args::Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) => return report::usage(&error),
    };
    match interrupt::watch().and_then(|()| commands::run(arguments)) {
        Ok(()) => ExitCode::SUCCESS,
        // As after `| head`.
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|it| it.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            report::say(format_args!("bloomline: {error:#}"));
            ExitCode::from(if interrupt::check().is_ok() { 1 } else { interrupt::EXIT_CODE })
        }
    }
}
