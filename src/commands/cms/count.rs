//! CMS.INCRBY, CMS.QUERY and CMS.INFO.

use smallvec::SmallVec;

use super::MISSING;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::commands::sketches::{self, INCREMENTS, integer};
use crate::commands::syntax::{ITEM, KEY, non_empty};
use crate::host::{Access, Arg, Call, Change, Command, List, Replicate, Reply};
use crate::sketch::count_min::counter::USUAL_BYTES;
use crate::sketch::count_min::{CountMin, Excess};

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
        (SmallVec::<[i64; 16]>::with_capacity(pairs.len()), List::with_capacity(pairs.len()));
    for [_, increment] in pairs {
        let increment = integer(increment).ok_or(Error::Message("CMS: Cannot parse number"))?;
        increments.push(
            Some(increment).filter(|&it| it > i64::MIN).ok_or(Error::Message("CMS: invalid increment"))?,
        );
    }
    // An estimate is never negative, so such numbers stand for errors here.
    sketch.increment(pairs.iter().map(|[item, _]| item.bytes()), &increments, |estimate| {
        estimates.push(estimate.map_or_else(|excess| -1 - excess as i64, |estimate| estimate as i64))
    });
    slot.commit(Change::in_place(Replicate::Verbatim, &[c"cms.incrby"]));
    // An error in a reply to the primary would count as a write that has failed.
    if estimates.iter().all(|&estimate| estimate >= 0) || server.is_replay() {
        return Ok(Reply::Integers(estimates, None));
    }
    let reply = |&estimate: &i64| match estimate {
        0.. => Reply::Integer(estimate as u64),
        _ if estimate == -1 - Excess::Overflow as i64 => Reply::Error(Error::Message("CMS: INCRBY overflow")),
        _ => Reply::Error(Error::Message("CMS: INCRBY underflow")),
    };
    Ok(Reply::Array(estimates.iter().map(reply).collect()))
}

#[inline(always)]
fn query<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, items @ ..] = call.args() else { return Err(Error::Arity) };
    let mut estimates = List::with_capacity(non_empty(items)?.len());
    call.read::<CountMin>(key)?
        .ok_or(MISSING)?
        .query(items.iter().map(Arg::bytes), |estimate| estimates.push(estimate as i64));
    Ok(Reply::Integers(estimates, None))
}

fn info<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let sketch = call.read::<CountMin>(key)?.ok_or(MISSING)?;
    let figures = [sketch.dimensions().width, sketch.dimensions().depth, sketch.count()];
    // Older clients fail on a fourth field.
    let cell = Some(sketch.cell_bytes()).filter(|&bytes| bytes != USUAL_BYTES).map(|bytes| bytes as u64);
    Ok(Reply::Figures(
        &[c"width", c"depth", c"count", c"cell_size"],
        figures.into_iter().chain(cell).collect(),
    ))
}
