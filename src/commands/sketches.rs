//! What the commands of count-min sketches, top-k lists and t-digests share.

use std::ffi::CStr;

use crate::base::error::{Error, Result};
use crate::base::parse;
use crate::host::{Arg, Call, Command, Family, KeyType, Origin, Part, PartKind, Slot};
use crate::sketch::grid::MAX_DEPTH;

pub const WIDTH: Part = Part::new(c"width", PartKind::Integer);
pub const DEPTH: Part = Part::new(c"depth", PartKind::Integer);
pub const INCREMENTS: Part =
    Part::new(c"items", PartKind::Block(&[super::syntax::ITEM, Part::new(c"increment", PartKind::Integer)]))
        .repeated();
pub const MERGED_KEYS: [Part; 3] = [
    Part::new(c"destination", PartKind::Key),
    Part::new(c"numkeys", PartKind::SourceCount),
    Part::new(c"source", PartKind::Source).repeated(),
];

/// An ACL rule that was written for RedisBloom allows the same commands of such a family.
pub fn family<T: KeyType>(
    category: &'static CStr,
    commands: impl IntoIterator<Item = Vec<Command>>,
) -> Family {
    Family::of::<T>(
        category,
        commands.into_iter().flatten().map(|it| it.never_slow().since(c"0.2.0")).collect(),
        &[],
    )
}

/// As strict as the server is, because a RedisBloom replica would drop a command with `+1` or `01`.
#[inline(always)]
pub fn integer(arg: &Arg) -> Option<i64> {
    Some(arg.bytes())
        .filter(|text| !matches!(text, [b'+', ..] | [b'0', _, ..] | [b'-', b'0', ..]))
        .and_then(parse::number)
}

/// The key of a value that is being created. `exists` is the error if it holds one of any type.
pub fn vacant<'c, T: KeyType>(call: &'c mut Call, key: &'c Arg, exists: Error) -> Result<Slot<'c, T>> {
    let mut slot = call.write::<T>(key).or(Err(exists.clone()))?;
    if slot.is_taken() { Err(exists) } else { Ok(slot) }
}

/// The key of an INCRBY command, and each item with its increment.
#[inline(always)]
pub fn increments(args: &[Arg]) -> Result<(&Arg, &[[Arg; 2]])> {
    match args.split_first().map(|(key, rest)| (key, rest.as_chunks())) {
        Some((key, (pairs @ [_, ..], []))) => Ok((key, pairs)),
        _ => Err(Error::Arity),
    }
}

/// Refuses a client's size that is past our limit. What RedisBloom has created must still replay.
pub fn check_limit<T: KeyType>(slot: &Slot<T>, name: &'static str, value: u64, most: u64) -> Result<()> {
    if value <= most || slot.server().origin() == Origin::Replay {
        Ok(())
    } else {
        Err(Error::OverLimit { name, most })
    }
}

pub fn check_depth<T: KeyType>(slot: &Slot<T>, depth: u64) -> Result<()> {
    check_limit(slot, "depth", depth, MAX_DEPTH)
}
