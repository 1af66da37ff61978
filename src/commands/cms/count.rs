//! CMS.INCRBY, CMS.QUERY and CMS.INFO.

use smallvec::SmallVec;

use super::MISSING;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::commands::sketches::{self, INCREMENTS, integer};
use crate::commands::syntax::{ITEM, KEY, non_empty};
use crate::host::{Access, Arg, Call, Change, Command, List, Replicate, Reply};
use crate::sketch::count_min::{CountMin, FULL};

pub(super) fn commands() -> Vec<Command> {
    vec![
        Command::new("cms.incrby", Access::Grow, increment)
            .shows_data()
            .takes([KEY, INCREMENTS])
            .about(c"Adds to the counts of items.", c"O(items * depth)"),
        Command::new("cms.query", Access::Read, query)
            .takes([KEY, ITEM.repeated()])
            .about(c"Estimates the counts of items, never too low.", c"O(items * depth)"),
        Command::new("cms.info", Access::Read, info)
            .dont_cache()
            .takes([KEY])
            .fast()
            .about(c"Describes a count-min sketch.", c"O(1)"),
    ]
}

#[inline(always)]
fn increment<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let ((key, pairs), server) = (sketches::increments(call.args())?, *call.server());
    let mut slot = call.write::<CountMin>(key)?;
    let sketch = slot.value()?.ok_or(MISSING)?;
    let (mut increments, mut estimates) =
        (SmallVec::<[u64; 16]>::with_capacity(pairs.len()), List::with_capacity(pairs.len()));
    for [_, increment] in pairs {
        let increment = integer(increment).ok_or(Error::Message("CMS: Cannot parse number"))?;
        increments.push(increment.try_into().or(Err(Error::Message("CMS: Number cannot be negative")))?);
    }
    sketch.increment(pairs.iter().map(|[item, _]| item.bytes()), &increments, |estimate| {
        estimates.push(estimate.into())
    });
    slot.commit(Change::in_place(Replicate::Verbatim, &[c"cms.incrby"]));
    // An error in a reply to the primary would count as a write that has failed.
    if !estimates.contains(&FULL.into()) || server.is_replay() {
        return Ok(Reply::Integers(estimates, None));
    }
    let overflow = || Reply::Error(Error::Message("CMS: INCRBY overflow"));
    Ok(Reply::Array(
        estimates
            .iter()
            .map(|&it| if it == FULL.into() { overflow() } else { Reply::Integer(it as u64) })
            .collect(),
    ))
}

#[inline(always)]
fn query<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, items @ ..] = call.args() else { return Err(Error::Arity) };
    let mut estimates = List::with_capacity(non_empty(items)?.len());
    call.read::<CountMin>(key)?
        .ok_or(MISSING)?
        .query(items.iter().map(Arg::bytes), |estimate| estimates.push(estimate.into()));
    Ok(Reply::Integers(estimates, None))
}

fn info<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let sketch = call.read::<CountMin>(key)?.ok_or(MISSING)?;
    let figures = [sketch.dimensions().width, sketch.dimensions().depth, sketch.count()];
    Ok(Reply::Figures(&[c"width", c"depth", c"count"], figures.into_iter().collect()))
}
