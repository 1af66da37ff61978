//! TOPK.QUERY, TOPK.COUNT, TOPK.LIST and TOPK.INFO.

use super::MISSING;
use crate::base::error::{Error, Result};
use crate::commands::syntax::{ITEM, KEY, non_empty};
use crate::host::{Access, Arg, Call, Command, List, Part, Reply};
use crate::sketch::top_k::{TopK, TopKParams};

const WITH_COUNT: Part = Part::word(c"WITHCOUNT");

pub(super) fn commands() -> Vec<Command> {
    vec![
        Command::new("topk.query", Access::Read, query)
            .takes([KEY, ITEM.repeated()])
            .about(c"Tells whether each item is on the list.", c"O(items)"),
        Command::new("topk.count", Access::Read, count)
            .takes([KEY, ITEM.repeated()])
            .about(c"Estimates the counts of items.", c"O(items * depth)"),
        Command::new("topk.list", Access::Read, list)
            .takes([KEY, WITH_COUNT.optional()])
            .about(c"Returns the list, most frequent first.", c"O(k log k)"),
        Command::new("topk.info", Access::Read, info)
            .dont_cache()
            .takes([KEY])
            .fast()
            .about(c"Describes a top-k list.", c"O(1)"),
    ]
}

#[inline(always)]
fn query<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, items @ ..] = call.args() else { return Err(Error::Arity) };
    let (items, list) = (non_empty(items)?, call.read::<TopK>(key)?.ok_or(MISSING)?);
    Ok(Reply::Answers(items.iter().map(|item| list.is_listed(item.bytes())).collect(), None))
}

#[inline(always)]
fn count<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, items @ ..] = call.args() else { return Err(Error::Arity) };
    let mut counts = List::with_capacity(non_empty(items)?.len());
    call.read::<TopK>(key)?
        .ok_or(MISSING)?
        .count(items.iter().map(Arg::bytes), |count| counts.push(count.into()));
    Ok(Reply::Integers(counts, None))
}

fn list<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let (key, with_counts) = match call.args() {
        [key] => (key, false),
        [key, word] if WITH_COUNT.matches(word.bytes()) => (key, true),
        [_, _] => return Err(Error::Message("WITHCOUNT keyword expected")),
        _ => return Err(Error::Arity),
    };
    Ok(Reply::Ranking(call.read::<TopK>(key)?.ok_or(MISSING)?.list(), with_counts))
}

fn info<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let TopKParams { k, size, decay } = call.read::<TopK>(key)?.ok_or(MISSING)?.params();
    Ok(Reply::Map(vec![
        (c"k", Reply::Integer(k.into())),
        (c"width", Reply::Integer(size.width)),
        (c"depth", Reply::Integer(size.depth)),
        (c"decay", Reply::Double(decay)),
    ]))
}
