//! TDIGEST.CREATE, TDIGEST.ADD, TDIGEST.RESET and TDIGEST.MERGE.

use smallvec::SmallVec;

use super::{MISSING, VALUES, double};
use crate::base::error::{Error, Result};
use crate::commands::sketches::{self, MERGED_KEYS, integer};
use crate::commands::syntax::{KEY, non_empty};
use crate::host::{Access, Arg, Call, Change, Command, Origin, Part, PartKind, Replicate, Reply, Slot};
use crate::sketch::stored::Stored;
use crate::sketch::t_digest::{self, MAX_COMPRESSION, TDigest};

const DEFAULT_COMPRESSION: u64 = 100;
const COMPRESSION: Part = Part::new(c"compression", PartKind::Integer).after(c"COMPRESSION").optional();
const OVERRIDE: Part = Part::word(c"OVERRIDE").optional();
const WRONG_KEYWORD: Error = Error::Message("ERR T-Digest: wrong keyword");

pub(super) fn commands() -> Vec<Command> {
    vec![
        Command::new("tdigest.create", Access::Grow, create)
            .takes([KEY, COMPRESSION])
            .fast()
            .about(c"Creates an empty t-digest.", c"O(1)"),
        Command::new("tdigest.add", Access::Grow, add)
            .takes([KEY, VALUES])
            .about(c"Adds values to a t-digest.", c"O(values * log compression)"),
        Command::new("tdigest.reset", Access::Grow, reset)
            .takes([KEY])
            .fast()
            .about(c"Empties a t-digest.", c"O(1)"),
        Command::with_counted_sources("tdigest.merge", merge)
            .takes(MERGED_KEYS)
            .takes([COMPRESSION, OVERRIDE])
            .about(c"Makes a t-digest of the values of others.", c"O(sources * compression)"),
    ]
}

/// `too_large` is RedisBloom's error for one that could never be allocated.
fn compression(slot: &Slot<TDigest>, arg: &Arg, too_large: &'static str) -> Result<u64> {
    match integer(arg).ok_or(Error::Message("ERR T-Digest: error parsing compression parameter"))? {
        ..=0 => Err(Error::Message("ERR T-Digest: compression parameter needs to be a positive integer")),
        value if t_digest::capacity(value as u64).is_none() => Err(Error::Refused(too_large)),
        value => {
            sketches::check_limit(slot, "compression", value as u64, MAX_COMPRESSION).map(|()| value as u64)
        }
    }
}

fn create<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let ([key, option @ ..], 1 | 3) = (call.args(), call.args().len()) else { return Err(Error::Arity) };
    let mut slot = call.write::<TDigest>(key)?;
    if slot.is_taken() {
        return Err(Error::Message("ERR T-Digest: key already exists"));
    }
    let compression = match option {
        [word, value] if COMPRESSION.matches(word.bytes()) => {
            compression(&slot, value, "ERR T-Digest: allocation failed")?
        }
        [] => DEFAULT_COMPRESSION,
        _ => return Err(WRONG_KEYWORD),
    };
    slot.store(TDigest::new(compression, &slot.server())?);
    slot.commit(Change::new(Replicate::Verbatim, &[c"tdigest.create"]));
    Ok(Reply::Ok)
}

#[inline(always)]
fn add<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, words @ ..] = call.args() else { return Err(Error::Arity) };
    let (server, mut values) =
        (*call.server(), SmallVec::<[f64; 16]>::with_capacity(non_empty(words)?.len()));
    let mut slot = call.write::<TDigest>(key)?;
    let digest = slot.value()?.ok_or(MISSING)?;
    for word in words {
        let value = Some(double(word, "ERR T-Digest: error parsing val parameter")?)
            .filter(|value| value.is_finite());
        values.push(value.ok_or(Error::Message("ERR T-Digest: val parameter needs to be a finite number"))?);
    }
    let before = digest.size();
    digest.add(&values, &server)?;
    let resized = digest.size() != before;
    slot.commit(Change { resized, ..Change::new(Replicate::Verbatim, &[c"tdigest.add"]) });
    Ok(Reply::Ok)
}

fn reset<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let mut slot = call.write::<TDigest>(key)?;
    slot.value()?.ok_or(MISSING)?.reset();
    slot.commit(Change::new(Replicate::Verbatim, &[c"tdigest.reset"]));
    Ok(Reply::Ok)
}

/// The compression that TDIGEST.MERGE was given, and whether it has OVERRIDE.
fn merge_options(slot: &Slot<TDigest>, words: &[Arg]) -> Result<(Option<u64>, bool)> {
    let (mut words, mut given, mut overrides) = (words.iter(), None, false);
    while let Some(word) = words.next() {
        if COMPRESSION.matches(word.bytes()) {
            let value = words.next().ok_or(Error::Arity)?;
            given = given.or(Some(compression(
                slot,
                value,
                "ERR T-Digest: allocation of destination digest failed",
            )?));
        } else if OVERRIDE.matches(word.bytes()) {
            overrides = true;
        } else if slot.server().origin() != Origin::Replay {
            // RedisBloom ignores such a word beside a known one, and replicates it.
            return Err(WRONG_KEYWORD);
        }
    }
    Ok((given, overrides))
}

fn merge<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let ([key, count, rest @ ..], 3..) = (call.args(), call.args().len()) else { return Err(Error::Arity) };
    let server = *call.server();
    let mut slot = call.write::<TDigest>(key)?;
    let (names, options) =
        match integer(count).ok_or(Error::Message("ERR T-Digest: error parsing numkeys"))? {
            ..=0 => return Err(Error::Message("ERR T-Digest: numkeys needs to be a positive integer")),
            count => rest.split_at_checked(count as usize).ok_or(Error::Arity)?,
        };
    let (given, overrides) = merge_options(&slot, options)?;
    let (mut destination, sources) = slot.value_and_others(names, MISSING)?;
    let (old, sources) = (destination.as_deref(), sources.into_iter());
    let kept = old.filter(|_| !overrides);
    let inputs: Vec<_> = kept.into_iter().chain(sources.filter_map(|source| source.or(old))).collect();
    let highest = || inputs.iter().map(|input| input.compression()).max();
    let compression = given.or(kept.map(TDigest::compression)).or_else(highest).ok_or(MISSING)?;
    let union = TDigest::union(compression, &inputs, &server)?;
    match destination.take() {
        Some(destination) => *destination = union,
        None => slot.store(union),
    }
    slot.commit(Change::new(Replicate::Verbatim, &[c"tdigest.merge"]));
    Ok(Reply::Ok)
}
