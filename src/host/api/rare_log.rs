//! Logging something that may happen thousands of times a second.

use std::fmt::Display;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::log;

const QUIET_TIME: Duration = Duration::from_secs(60);

/// Logs at most one line a minute. It holds the time of the last line, and the count of all cases.
pub struct RareLog(Mutex<(Option<Instant>, u64)>);

impl RareLog {
    pub const fn new() -> Self {
        Self(Mutex::new((None, 0)))
    }

    pub fn warn(&self, message: impl Display) {
        let Ok(mut state) = self.0.lock() else { return };
        let (last, count) = &mut *state;
        *count += 1;
        if last.is_none_or(|last| last.elapsed() >= QUIET_TIME) {
            *last = Some(Instant::now());
            log::warn(format_args!("{message} ({count} so far; logged at most once a minute)"));
        }
    }
}
