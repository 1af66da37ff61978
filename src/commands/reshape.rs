//! The commands that change a filter as a whole: BF.MERGE and BF.CLEAR.

use std::ffi::CStr;

use super::write::Done;
use super::{ageing, some};
use crate::error::{Error, Result};
use crate::filter::Blueprint;
use crate::host::{Call, Reply, Slot};

/// `BF.MERGE destination source [source ...]`
pub fn merge<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, sources @ ..] = call.args() else { return Err(Error::Arity) };
    let sources = some(sources)?;
    let mut slot = call.write(key)?;
    let (server, burst) = (slot.server(), ageing::burst_end(&mut slot));
    // A window is merged as of this server's clock, so replicas need its header and time first.
    let (mut created, mut clocked) = (None, Vec::new());
    let (destination, sources) = slot.filter_and_others(sources)?;
    let destination = match destination {
        Some(destination) => destination,
        None => {
            let first = sources.first().ok_or(Error::MergeSourceMissing)?;
            first.check_mergeable()?;
            let blank = created.insert(Blueprint::new(first.params(), &server)?.build(&server)?);
            clocked.extend(blank.time().map(|_| Done::Header(blank.header())));
            blank
        }
    };
    let before = destination.time();
    let mut changed = destination.merge(&sources, &server)?;
    clocked.extend(destination.time().filter(|&time| Some(time) != before).map(Done::Time));
    if let Some(union) = created {
        slot.store(union);
        changed = true;
    }
    clocked.iter().for_each(|done| done.replicate(&slot));
    ageing::watch_burst(&mut slot, burst);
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
