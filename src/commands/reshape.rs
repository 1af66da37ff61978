//! The commands that change a filter as a whole: BF.MERGE, BF.CLEAR and BF.ADVANCE.

use std::ffi::CStr;

use super::some;
use crate::error::{Error, Result};
use crate::filter::Env;
use crate::host::{Call, Reply, Slot};
use crate::parse;

/// `BF.MERGE destination source [source ...]`
pub fn merge<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, sources @ ..] = call.args() else { return Err(Error::Arity) };
    let sources = some(sources)?;
    let mut slot = call.write(key)?;
    let server = slot.server();
    let changed = match slot.filter_and_others(sources)? {
        (Some(destination), sources) => destination.merge(&sources, &server)?,
        (None, sources) => {
            let mut union = sources.first().ok_or(Error::MergeSourceMissing)?.blank(&server)?;
            union.merge(&sources, &server)?;
            slot.store(union);
            true
        }
    };
    Ok(pass_on(&mut slot, changed, c"bloom.merge"))
}

/// `BF.CLEAR key`
pub fn clear<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let mut slot = call.write(key)?;
    let changed = slot.filter()?.ok_or(Error::NotFound)?.clear();
    Ok(pass_on(&mut slot, changed, c"bloom.clear"))
}

fn pass_on(slot: &mut Slot, changed: bool, event: &CStr) -> Reply<'static> {
    if changed {
        slot.restructured();
        slot.replicate_verbatim();
        slot.announce(event);
    }
    Reply::Ok
}

/// `BF.ADVANCE key unix-time-milliseconds`: how a primary tells replicas and the AOF the time.
pub fn advance<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, time] = call.args() else { return Err(Error::Arity) };
    let time =
        parse::number::<i64>(time.bytes()).and_then(|time| u64::try_from(time).ok()).ok_or(Error::BadTime)?;
    let mut slot = call.write(key)?;
    let server = slot.server();
    // A client cannot make items expire early.
    advance_to(&mut slot, if server.is_replay() { time } else { time.min(server.now()) }).map(|()| Reply::Ok)
}

/// The handler of the timer that ends a burst.
pub fn advance_to_present<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let now = call.server().now();
    advance_to(&mut call.write(key)?, now).map(|()| Reply::Ok)
}

/// Moves a window on to `now`, here and on replicas.
#[cold]
pub fn advance_to(slot: &mut Slot, now: u64) -> Result<()> {
    if slot.filter()?.ok_or(Error::NotFound)?.advance(now) {
        slot.restructured();
        slot.replicate_with(c"BF.ADVANCE", &[], now.to_string().as_bytes());
        slot.announce(c"bloom.advance");
    }
    Ok(())
}
