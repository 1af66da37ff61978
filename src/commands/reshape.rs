//! The commands that change a filter as a whole: BF.MERGE and BF.CLEAR.

use super::write::GROW_EVENT;
use super::{ageing, some};
use crate::error::{Error, Result};
use crate::filter::{AsOf, Blueprint, Env};
use crate::host::Piece::{Args, Words};
use crate::host::{Arg, Call, Replicate, Reply};
use crate::parse;

/// `BF.MERGE destination source [source ...]`
pub fn merge<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    merge_as_of(call, call.args(), 0)
}

/// `BF.MERGEAT unix-time-milliseconds destination source [source ...]`: a merge of windows as
/// replicas and the AOF get it.
pub fn merge_at<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [time, keys @ ..] = call.args() else { return Err(Error::Arity) };
    merge_as_of(
        call,
        keys,
        parse::time(time.bytes()).map_err(|bad| if keys.len() < 2 { Error::Arity } else { bad })?,
    )
}

/// A client's merge is always as of now.
fn merge_as_of(call: &mut Call, keys: &[Arg], replayed_time: u64) -> Result<Reply<'static>> {
    let [key, sources @ ..] = keys else { return Err(Error::Arity) };
    let (sources, server) = (some(sources)?, *call.server());
    let mut slot = call.write(key)?;
    let env = AsOf(&server, if server.is_replay() { replayed_time } else { server.now() });
    let (burst, mut created) = (ageing::burst_end(&mut slot), None);
    let (destination, sources) = slot.filter_and_others(sources)?;
    let destination = match destination {
        Some(destination) => destination,
        None => {
            let first = sources.first().ok_or(Error::MergeSourceMissing)?;
            first.check_mergeable()?;
            created.insert(Blueprint::new(first.params(), &env)?.build(&env)?)
        }
    };
    ageing::check_clock(destination, server)?;
    let before = destination.growths();
    let changed = destination.merge(&sources, &env)?;
    let (growths, timed) = (destination.growths().saturating_sub(before), destination.time().is_some());
    if let Some(union) = created {
        slot.store(union);
    } else if !changed {
        return Ok(Reply::Ok);
    }
    slot.restructured();
    slot.count_growths(growths as u64);
    ageing::watch_burst(&mut slot, burst);
    let time = env.now().to_string();
    let arguments = [Words(&time), Args(keys)];
    let replicate = if timed { Replicate::Command(c"BF.MERGEAT", &arguments) } else { Replicate::Verbatim };
    slot.commit(replicate, &[c"bloom.merge", GROW_EVENT][..1 + usize::from(growths > 0)]);
    Ok(Reply::Ok)
}

/// `BF.CLEAR key`
pub fn clear<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let mut slot = call.write(key)?;
    if slot.filter()?.ok_or(Error::NotFound)?.clear() {
        slot.restructured();
        slot.commit(Replicate::Verbatim, &[c"bloom.clear"]);
    }
    Ok(Reply::Ok)
}
