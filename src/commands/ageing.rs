//! Moving a window on without adding to it: BF.ADVANCE, and the timer that frees a burst.

use super::write::{self, Setup};
use crate::error::{Error, Result};
use crate::filter::Env;
use crate::host::{Call, Reply, Slot};
use crate::parse;

/// `BF.ADVANCE key unix-time-milliseconds`: how a primary tells replicas and the AOF the time.
pub fn advance<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, time] = call.args() else { return Err(Error::Arity) };
    let time = parse::time(time.bytes())?;
    // A client cannot make items expire early.
    let time = if call.server().is_replay() { time } else { time.min(call.server().now()) };
    move_on(call.write(key)?, Setup::Advance(time))
}

fn on_timer<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    move_on(call.write(key)?, Setup::None)
}

fn move_on(mut slot: Slot, setup: Setup) -> Result<Reply<'static>> {
    let burst = burst_end(&mut slot);
    write::set_up_alone(&mut slot, setup).inspect(|_| watch_burst(&mut slot, burst))
}

#[inline(always)]
pub(super) fn burst_end(slot: &mut Slot) -> Option<u64> {
    slot.filter().ok()??.burst_end()
}

/// A burst's memory has to come back even if no write follows it. This sets a timer if a change
/// has given the filter another [`burst_end`] than it had `before`.
#[inline(always)]
pub(super) fn watch_burst(slot: &mut Slot, before: Option<u64>) {
    let server = slot.server();
    if let Some(end) = burst_end(slot).filter(|&end| Some(end) != before && !server.is_replay()) {
        slot.schedule(end.saturating_sub(server.now()) + 1, on_timer);
    }
}
