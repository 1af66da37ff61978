//! TDIGEST.CREATE, TDIGEST.ADD, TDIGEST.RESET and TDIGEST.MERGE.

use smallvec::SmallVec;

use super::{MISSING, SOURCE_MISSING, VALUES, double};
use crate::base::error::{Error, Result};
use crate::commands::sketches::{self, MERGED_KEYS, integer};
use crate::commands::syntax::{KEY, non_empty};
use crate::host::Piece::{Args, Words};
use crate::host::{
    Access, Arg, Call, Change, Command, Origin, Part, PartKind, Replicate, Reply, Slot, check_same_slot,
};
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

#[derive(Default)]
struct MergeOptions {
    compression: Option<u64>,
    overrides: bool,
    /// RedisBloom's merge drops the destination's expiry, and ours keeps it. A primary says that it has kept one
    /// by giving the same compression twice, which RedisBloom and release 0.2.0 also accept.
    keeps_expiry: bool,
}

fn merge_options(slot: &Slot<TDigest>, words: &[Arg]) -> Result<MergeOptions> {
    let is_replay = slot.server().origin() == Origin::Replay;
    let (mut words, mut options) =
        (words.iter(), MergeOptions { keeps_expiry: !is_replay, ..MergeOptions::default() });
    // RedisBloom replicates words that it has ignored: unknown ones, and a second COMPRESSION with anything after it.
    while let Some(word) = words.next() {
        if OVERRIDE.matches(word.bytes()) {
            options.overrides = true;
        } else if !COMPRESSION.matches(word.bytes()) {
            is_replay.then_some(()).ok_or(WRONG_KEYWORD)?;
        } else if let Some(first) = options.compression.filter(|_| is_replay) {
            options.keeps_expiry |= words.as_slice().first().and_then(integer) == Some(first as i64);
        } else {
            let value = words.next().ok_or(Error::Arity)?;
            let value = compression(slot, value, "ERR T-Digest: allocation of destination digest failed")?;
            options.compression.get_or_insert(value);
        }
    }
    Ok(options)
}

fn merge<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let (args, server) = (call.args(), *call.server());
    let ([key, count, rest @ ..], 3..) = (args, args.len()) else { return Err(Error::Arity) };
    let (names, words) = match integer(count).ok_or(Error::Message("ERR T-Digest: error parsing numkeys"))? {
        ..=0 => return Err(Error::Message("ERR T-Digest: numkeys needs to be a positive integer")),
        count => rest.split_at_checked(count as usize).ok_or(Error::Arity)?,
    };
    check_same_slot(server, key, names)?;
    let mut slot = call.write::<TDigest>(key)?;
    let MergeOptions { compression, overrides, keeps_expiry } = merge_options(&slot, words)?;
    let (mut destination, sources) = slot.value_and_others(names, SOURCE_MISSING)?;
    let (old, sources) = (destination.as_deref(), sources.into_iter());
    let kept = old.filter(|_| !overrides);
    let inputs: Vec<_> = kept.into_iter().chain(sources.filter_map(|source| source.or(old))).collect();
    let highest = || inputs.iter().map(|input| input.compression()).max();
    let compression =
        compression.or(kept.map(TDigest::compression)).or_else(highest).ok_or(SOURCE_MISSING)?;
    let union = TDigest::union(compression, &inputs, &server)?;
    match destination.take() {
        Some(destination) => *destination = union,
        None => slot.store(union),
    }
    if !keeps_expiry {
        slot.drop_expiry();
    }
    let options = (slot.has_expiry() && server.has_listeners()).then(|| {
        let last = if overrides { "OVERRIDE" } else { "" };
        format!("COMPRESSION {compression} COMPRESSION {compression} {last}")
    });
    let arguments = options.as_ref().map(|options| [Args(&args[..2 + names.len()]), Words(options)]);
    let replicate =
        arguments.as_ref().map_or(Replicate::Verbatim, |it| Replicate::Command(c"TDIGEST.MERGE", it));
    slot.commit(Change::new(replicate, &[c"tdigest.merge"]));
    Ok(Reply::Ok)
}
