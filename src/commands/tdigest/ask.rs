//! The `TDIGEST` commands that only read.

use std::ffi::CStr;

use super::{MISSING, VALUES, double};
use crate::base::error::{Error, Result};
use crate::commands::sketches::integer;
use crate::commands::syntax::{KEY, non_empty};
use crate::host::{Access, Arg, Call, Command, Handler, List, Part, PartKind, Reply};
use crate::sketch::stored::Stored;
use crate::sketch::t_digest::{DigestCounts, Summary, TDigest};

/// The rank of any value in an empty digest.
const NO_RANK: i64 = -2;

fn for_each(name: &str, handler: impl Handler, part: Part, summary: &'static CStr) -> Command {
    Command::new(name, Access::Read, handler)
        .takes([KEY, part])
        .fast()
        .about(summary, c"O(arguments * log compression)")
}

pub(super) fn commands() -> Vec<Command> {
    let (quantiles, ranks) = (
        Part::new(c"quantile", PartKind::Double).repeated(),
        Part::new(c"rank", PartKind::Integer).repeated(),
    );
    vec![
        for_each("tdigest.quantile", quantile, quantiles, c"Estimates the value at each quantile."),
        for_each("tdigest.cdf", cdf, VALUES, c"Estimates the share of the values that are below each one."),
        for_each("tdigest.rank", rank::<false>, VALUES, c"Estimates how many values are below each one."),
        for_each("tdigest.revrank", rank::<true>, VALUES, c"Estimates how many values are above each one."),
        for_each(
            "tdigest.byrank",
            by_rank::<false>,
            ranks,
            c"Estimates the value at each rank from the least.",
        ),
        for_each(
            "tdigest.byrevrank",
            by_rank::<true>,
            ranks,
            c"Estimates the value at each rank from the greatest.",
        ),
        Command::new("tdigest.min", Access::Read, end::<false>)
            .takes([KEY])
            .fast()
            .about(c"Returns the least value.", c"O(1)"),
        Command::new("tdigest.max", Access::Read, end::<true>)
            .takes([KEY])
            .fast()
            .about(c"Returns the greatest value.", c"O(1)"),
        Command::new("tdigest.trimmed_mean", Access::Read, trimmed_mean)
            .takes([
                KEY,
                Part::new(c"low_cut_quantile", PartKind::Double),
                Part::new(c"high_cut_quantile", PartKind::Double),
            ])
            .about(c"Estimates the mean of the values between two quantiles.", c"O(compression)"),
        Command::new("tdigest.info", Access::Read, info)
            .dont_cache()
            .takes([KEY])
            .fast()
            .about(c"Describes a t-digest.", c"O(1)"),
    ]
}

/// An answer for each argument after the key, which is `if_empty` for a digest without values.
#[inline(always)]
fn answers<A, T: Copy>(
    call: &mut Call,
    parse: impl Fn(&Arg) -> Result<A>,
    answer: impl Fn(&Summary, A) -> T,
    if_empty: T,
) -> Result<List<T>> {
    let [key, words @ ..] = call.args() else { return Err(Error::Arity) };
    let mut answers = List::with_capacity(non_empty(words)?.len());
    let summary = call.read::<TDigest>(key)?.ok_or(MISSING)?.summary();
    for word in words {
        let asked = parse(word)?;
        answers.push(summary.as_ref().map_or(if_empty, |summary| answer(summary, asked)));
    }
    Ok(answers)
}

#[inline(always)]
fn quantile<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let parse = |word: &Arg| match double(word, "ERR T-Digest: error parsing quantile")? {
        quantile @ 0.0..=1.0 => Ok(quantile),
        _ => Err(Error::Message("ERR T-Digest: quantile should be in [0,1]")),
    };
    answers(call, parse, |summary, at| summary.quantile(at), f64::NAN).map(Reply::Doubles)
}

#[inline(always)]
fn cdf<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    answers(
        call,
        |word| double(word, "ERR T-Digest: error parsing cdf"),
        |summary, value| summary.cdf(value),
        f64::NAN,
    )
    .map(Reply::Doubles)
}

#[inline(always)]
fn rank<'c, const REVERSE: bool>(call: &'c mut Call) -> Result<Reply<'c>> {
    let answer =
        |summary: &Summary, value| if REVERSE { summary.reverse_rank(value) } else { summary.rank(value) };
    Ok(Reply::Integers(
        answers(call, |word| double(word, "ERR T-Digest: error parsing value"), answer, NO_RANK)?,
        None,
    ))
}

#[inline(always)]
fn by_rank<'c, const REVERSE: bool>(call: &'c mut Call) -> Result<Reply<'c>> {
    let parse = |word: &Arg| {
        let rank = integer(word).ok_or(Error::Message("ERR T-Digest: error parsing rank"))?;
        rank.try_into().or(Err(Error::Message("ERR T-Digest: rank needs to be non negative")))
    };
    answers(
        call,
        parse,
        |summary, rank| if REVERSE { summary.by_reverse_rank(rank) } else { summary.by_rank(rank) },
        f64::NAN,
    )
    .map(Reply::Doubles)
}

fn end<'c, const GREATEST: bool>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let range = call.read::<TDigest>(key)?.ok_or(MISSING)?.range();
    Ok(Reply::Double(range.map_or(f64::NAN, |(min, max)| if GREATEST { max } else { min })))
}

fn trimmed_mean<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, low, high] = call.args() else { return Err(Error::Arity) };
    let digest = call.read::<TDigest>(key)?.ok_or(MISSING)?;
    let low = double(low, "ERR T-Digest: error parsing low_cut_percentile")?;
    let high = double(high, "ERR T-Digest: error parsing high_cut_percentile")?;
    if ![low, high].iter().all(|cut| (0.0..=1.0).contains(cut)) {
        return Err(Error::Message(
            "ERR T-Digest: low_cut_percentile and high_cut_percentile should be in [0,1]",
        ));
    }
    if low >= high {
        return Err(Error::Message(
            "ERR T-Digest: low_cut_percentile should be lower than high_cut_percentile",
        ));
    }
    Ok(Reply::Double(digest.summary().map_or(f64::NAN, |summary| summary.trimmed_mean(low, high))))
}

fn info<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let digest = call.read::<TDigest>(key)?.ok_or(MISSING)?;
    let DigestCounts { capacity, merged, waiting, compressions } = digest.counts();
    const NAMES: [&CStr; 9] = [
        c"Compression",
        c"Capacity",
        c"Merged nodes",
        c"Unmerged nodes",
        c"Merged weight",
        c"Unmerged weight",
        c"Observations",
        c"Total compressions",
        c"Memory usage",
    ];
    let (compression, all) = (digest.compression(), merged.1 + waiting.1);
    Ok(Reply::Figures(
        &NAMES,
        [compression, capacity, merged.0, waiting.0, merged.1, waiting.1, all, compressions, digest.size()]
            .into(),
    ))
}
