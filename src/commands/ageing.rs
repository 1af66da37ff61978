//! Moving a window on without adding to it: BF.ADVANCE, and the timer that frees a burst.

use std::ffi::CStr;

use crate::error::{Error, Result};
use crate::filter::{Env, Filter};
use crate::host::Piece::Words;
use crate::host::{Call, Replicate, Reply, Server, Slot};
use crate::parse;

pub const ADVANCE_EVENT: &CStr = c"bloom.advance";

/// `BF.ADVANCE key unix-time-milliseconds`: how a primary tells replicas and the AOF the time.
pub fn advance<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, time] = call.args() else { return Err(Error::Arity) };
    let time = parse::time(time.bytes())?;
    // A client cannot make items expire early.
    let time = if call.server().is_replay() { time } else { time.min(call.server().now()) };
    move_on(call.write(key)?, time)
}

fn on_timer<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let now = call.server().now();
    move_on(call.write(key)?, now)
}

fn move_on(mut slot: Slot, time: u64) -> Result<Reply<'static>> {
    let (server, name, burst) = (slot.server(), slot.name(), burst_end(&mut slot));
    let filter = slot.filter()?.ok_or(Error::NotFound)?;
    check_clock(filter, server)?;
    if filter.advance(time) {
        slot.restructured();
        watch_burst(&mut slot, burst);
        slot.commit(Replicate::Command(c"BF.ADVANCE", &[name, Words(&time.to_string())]), &[ADVANCE_EVENT]);
    }
    Ok(Reply::Ok)
}

/// A script that is run again later would put a window's items in another slice of time.
#[inline(always)]
pub(super) fn check_clock(filter: &Filter, server: Server) -> Result<()> {
    let refused = filter.time().is_some() && server.script_will_run_again() && !server.is_replay();
    if refused { Err(Error::ClockInScript) } else { Ok(()) }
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
