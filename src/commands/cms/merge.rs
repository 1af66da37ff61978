//! CMS.MERGE.

use super::{MISSING, SOURCE_MISSING};
use crate::base::error::{Error, Result};
use crate::commands::sketches::{MERGED_KEYS, integer};
use crate::host::{Arg, Call, Change, Command, Origin, Part, PartKind, Replicate, Reply, check_same_slot};
use crate::sketch::count_min::CountMin;

const WEIGHTS: Part = Part::new(c"weight", PartKind::Integer).after(c"WEIGHTS").repeated().optional();

pub(super) fn command() -> Command {
    Command::with_counted_sources("cms.merge", merge)
        .takes(MERGED_KEYS)
        .takes([WEIGHTS])
        .about(c"Makes a sketch the weighted sum of others.", c"O(sources * width * depth)")
}

/// The sources, and a weight for each.
fn sources<'a>(count: &Arg, rest: &'a [Arg]) -> Result<(&'a [Arg], Vec<i64>)> {
    const WRONG_WEIGHTS: Error = Error::Message("CMS: wrong number of keys/weights");
    let count = match integer(count).ok_or(Error::Message("CMS: invalid numkeys"))? {
        ..=0 => return Err(Error::Message("CMS: Number of keys must be positive")),
        count => count as usize,
    };
    match rest.split_at_checked(count) {
        Some((sources, [])) => Ok((sources, vec![1; count])),
        Some((sources, [word, weights @ ..])) if WEIGHTS.matches(word.bytes()) && weights.len() == count => {
            Ok((
                sources,
                weights
                    .iter()
                    .map(integer)
                    .collect::<Option<_>>()
                    .ok_or(Error::Message("CMS: invalid weight value"))?,
            ))
        }
        _ if rest.iter().any(|word| WEIGHTS.matches(word.bytes())) => Err(WRONG_WEIGHTS),
        _ => Err(Error::Message("CMS: wrong number of keys")),
    }
}

fn merge<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let ([key, count, rest @ ..], true) = (call.args(), call.args().len() > 2) else {
        return Err(Error::Arity);
    };
    let (names, weights) = sources(count, rest)?;
    check_same_slot(*call.server(), key, names)?;
    let lenient = call.server().origin() == Origin::Replay;
    let mut slot = call.write::<CountMin>(key)?;
    slot.value()?.ok_or(MISSING)?;
    let (destination, sources) = slot.value_and_others(names, SOURCE_MISSING)?;
    destination.ok_or(MISSING)?.merge(&sources.into_iter().zip(weights).collect::<Vec<_>>(), lenient)?;
    slot.commit(Change::in_place(Replicate::Verbatim, &[c"cms.merge"]));
    Ok(Reply::Ok)
}
