//! Adding to a window, whose items expire with the clock.

use std::time::Duration;

use super::family::{AddOptions, FilterFamily};
use super::items::Items;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::host::{Arg, RareLog, WriteEnv};
use crate::sketch::filter::Filter;
use crate::sketch::filter::batch::{AddMode, Answers, Outcome};

/// A window that is less far ahead may be from a primary whose clock differs a little from ours.
const TOLERATED_MS: u64 = 2000;
/// A call of this many items takes long enough for the clock to matter.
const LONG_CALL: usize = 1000;

/// What an add did with a window's time, in milliseconds.
#[derive(Clone, Copy, Default)]
pub struct Times {
    /// Whether the window moved on.
    pub advanced: bool,
    /// The window's time when the items were added, and when they were added again at the end of a long call.
    pub first: u64,
    pub renewed: Option<u64>,
    /// Whether the items are about to expire all the same, so that the call must not report success.
    pub is_too_late: bool,
}

/// The seconds by which a window is ahead of the clock. Its items expire that much late.
pub fn seconds_ahead(filter: &impl Filter, env: &impl Env) -> Option<u64> {
    let ahead = filter.clock()?.time().saturating_sub(env.now());
    (ahead > TOLERATED_MS && !env.is_replay()).then_some(ahead / 1000)
}

fn time_of(filter: &impl Filter) -> u64 {
    filter.clock().map_or(0, |clock| clock.time())
}

/// Moves the window on to the present, and adds the items.
pub fn add_to_window<F: FilterFamily>(
    filter: &mut F,
    key: &Arg,
    (items, mode): (Items, AddMode),
    options: &F::Options,
    env: &WriteEnv,
    (answers, times): (&mut Answers, &mut Times),
) -> Result<Outcome> {
    static WARNINGS: RareLog = RareLog::new();
    times.advanced = filter.catch_up(env)?;
    times.first = time_of(filter);
    if let Some(seconds) = seconds_ahead(filter, env) {
        WARNINGS.warn(format_args!(
            "the window {key} is {seconds} seconds ahead of the clock, which must have been wrong for a while; its \
             items expire that much late, unless BF.CLEAR resets it"
        ));
    }
    let mut outcome = match options.no_renew() {
        true => items.write(answers, |items, new| filter.add_absent(items, new, env)),
        false => items.add_to(filter, mode, answers, env),
    };
    let went_in =
        items.iter().zip(&*answers).filter_map(|(item, &new)| (new || !options.no_renew()).then_some(item));
    if answers.len() >= LONG_CALL
        && outcome.error.is_none()
        && let Some(again) = renew(filter, went_in, options, env, times)?
    {
        (outcome.changed, outcome.error) = (true, again.error);
        outcome.growths += again.growths;
    }
    Ok(outcome)
}

/// If the window's slice has ended during a long call, adds the items again so that they last from the call's end.
///
/// The second pass takes time too, so it is dated by when it will end. The window is then ahead of the clock
/// and has dropped other items early, so the call does not return until the clock has caught up.
#[cold]
fn renew<'a, F: FilterFamily>(
    filter: &mut F,
    items: impl Iterator<Item = &'a [u8]>,
    options: &F::Options,
    first_pass: &WriteEnv,
    times: &mut Times,
) -> Result<Option<Outcome>> {
    let server = first_pass.server();
    let (now, is_replay) = (server.now(), server.is_replay());
    let env = match filter.clock() {
        _ if is_replay => WriteEnv::new(server, options.renewal_time()),
        Some(clock) if clock.is_behind(now) => {
            WriteEnv::at(server, now + longest_second_pass(now.saturating_sub(first_pass.now())))
        }
        _ => return Ok(None),
    };
    let env = env.without_memory_guard();
    if !filter.catch_up(&env)? {
        return Ok(None);
    }
    let again = filter.add(items, &mut Answers::new(), &env);
    let time = time_of(filter);
    (times.advanced, times.renewed) = (true, Some(time));
    if !is_replay {
        std::thread::sleep(Duration::from_millis(time.saturating_sub(server.now().max(now))));
        times.is_too_late = filter.clock().is_some_and(|clock| server.now() >= time + clock.window_ms());
    }
    Ok(Some(again))
}

/// The second pass also drops the entries of the first, so it can be slower. The cap is for a clock that has
/// stepped forward during the call.
fn longest_second_pass(first_pass_ms: u64) -> u64 {
    (first_pass_ms + first_pass_ms / 2).min(10_000)
}
