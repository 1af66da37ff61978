//! Ctrl-C and other signals to stop. The first one ends the work with an error, so that temporary keys
//! and files are removed. A second one ends the program at once.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};

pub const EXIT_CODE: u8 = 130;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn watch() -> Result<()> {
    let is_under_nohup = ignore_hangups();
    ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Relaxed) {
            std::process::exit(EXIT_CODE.into());
        }
    })?;
    // The handler has taken that signal over too.
    if is_under_nohup {
        ignore_hangups();
    }
    Ok(())
}

/// Returns whether they were ignored already.
#[allow(unsafe_code)]
fn ignore_hangups() -> bool {
    // SAFETY: this installs no function.
    unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) == libc::SIG_IGN }
}

pub fn check() -> Result<()> {
    ensure!(!INTERRUPTED.load(Relaxed), "interrupted");
    Ok(())
}
