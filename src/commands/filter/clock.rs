//! What a write does about the clock, in a filter whose items expire.

use std::time::Duration;

use super::family::{AddOptions, FilterFamily};
use super::items::Items;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::host::{Arg, RareLog, Server, WriteEnv};
use crate::sketch::filter::Filter;
use crate::sketch::filter::batch::Added;

/// A window that is less far ahead may be from a primary whose clock differs a little from ours.
const TOLERATED_MS: u64 = 2000;

/// The seconds by which a window is ahead of the clock. Its items expire that much late.
#[inline(always)]
pub fn seconds_ahead(filter: &impl Filter, env: &impl Env) -> Option<u64> {
    let ahead = filter.time()?.saturating_sub(env.now());
    (ahead > TOLERATED_MS && !env.is_replay()).then_some(ahead / 1000)
}

#[cold]
pub fn warn_of_window_ahead(key: &Arg, seconds: u64) {
    static WARNINGS: RareLog = RareLog::new();
    WARNINGS.warn(format_args!(
        "the window {key} is {seconds} seconds ahead of the clock, which must have been wrong for a while; its \
         items expire that much late, unless BF.CLEAR resets it"
    ));
}

/// If the window has moved on during a long call, adds the items again so that they last from the call's
/// end. Returns the time as of which it did. `began` is the time of the first pass.
///
/// The second pass takes time too, so it is dated by when it will end. The window is then ahead of the clock
/// and has dropped other items early, so the call does not return until the clock has caught up.
#[cold]
pub fn renew<F: FilterFamily>(
    filter: &mut F,
    items: Items,
    added: &mut Added,
    options: &F::Options,
    began: u64,
    server: Server,
) -> Result<Option<u64>> {
    let (now, is_replay) = (server.now(), server.is_replay());
    let env = match is_replay {
        true => WriteEnv::new(server, options.renewal_time()),
        false if filter.is_behind(now) => {
            WriteEnv::at(server, now + longest_second_pass(now.saturating_sub(began)))
        }
        false => return Ok(None),
    };
    let env = env.without_memory_guard();
    if added.error.is_some() || !filter.catch_up(&env)? {
        return Ok(None);
    }
    let again = items.write(|items, answers| filter.add_batch(items, answers, &env)).1;
    (added.changed, added.growths, added.error) = (true, added.growths + again.growths, again.error);
    let (time, end) = (filter.time().unwrap_or(0), server.now());
    if !is_replay {
        std::thread::sleep(Duration::from_millis(time.saturating_sub(end.max(now))));
    }
    Ok(Some(time))
}

/// The second pass also drops the entries of the first, so it can be slower. The cap is for a clock that has
/// stepped forward during the call.
fn longest_second_pass(first_pass_ms: u64) -> u64 {
    (first_pass_ms + first_pass_ms / 2).min(10_000)
}

/// Refuses to report success for items that were added as of `time`, if they are about to expire.
pub fn check_in_time(filter: &impl Filter, time: u64, server: Server) -> Result<()> {
    let is_late = filter.lifetime_ms().is_some_and(|lifetime| server.now() >= time + lifetime);
    if is_late && !server.is_replay() { Err(Error::OutlastedWindow) } else { Ok(()) }
}
