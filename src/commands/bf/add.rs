//! BF.ADD, BF.MADD and BF.INSERT.

use super::options::{ADDING, ITEMS, Options};
use super::write::{self, ADD_EVENT, Items};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::commands::syntax::{self, ITEM, KEY, non_empty};
use crate::host::{Access, Arg, Call, Change, Command, Replicate, Reply, copies_may_differ};
use crate::sketch::filter::Filter;
use crate::sketch::filter::bf::BloomFilter;

pub(super) fn commands() -> Vec<Command> {
    vec![
        Command::new("bf.add", Access::Grow, add)
            .takes([KEY, ITEM])
            .fast()
            .about(c"Adds an item, creating the filter if needed.", c"O(layers)"),
        Command::new("bf.madd", Access::Grow, madd)
            .takes([KEY, ITEM.repeated()])
            .fast()
            .about(c"Adds items, creating the filter if needed.", c"O(items * layers)"),
        Command::new("bf.insert", Access::Grow, insert)
            .takes([KEY])
            .takes(syntax::optional(&ADDING))
            .takes([ITEMS])
            .fast()
            .about(
                c"Adds items, creating the filter with the given options if needed.",
                c"O(items * layers)",
            ),
    ]
}

#[inline(always)]
fn add<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, item] = call.args() else { return Err(Error::Arity) };
    let bytes = item.bytes();
    let mut slot = call.write_for::<BloomFilter>(key, bytes)?;
    if let Some(new) = slot.value()?.and_then(|filter| filter.try_add_one(bytes)) {
        if new {
            slot.commit(Change::in_place(Replicate::Verbatim, &[ADD_EVENT]));
        } else if copies_may_differ() {
            slot.commit(Change::in_place(Replicate::Verbatim, &[]));
        }
        return Ok(Reply::Bool(new));
    }
    let (new, refusal) = write::add(slot, &Options::default(), Items::Args(std::slice::from_ref(item)))?;
    refusal.map_or(Ok(Reply::Bool(new.first() == Some(&true))), Err)
}

fn madd<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, items @ ..] = call.args() else { return Err(Error::Arity) };
    let items = non_empty(items)?;
    let (new, refusal) = write::add(call.write(key)?, &Options::default(), Items::Args(items))?;
    Ok(Reply::Answers(new, refusal))
}

fn insert<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, words @ ..] = call.args() else { return Err(Error::Arity) };
    let mut rest = words.iter();
    let options = match Options::of_insert(&mut rest.by_ref().map(Arg::bytes)) {
        Err(_) if call.server().is_replay() => {
            rest = words.iter();
            Options::of_replayed_insert(&mut rest.by_ref().map(Arg::bytes))
        }
        parsed => parsed,
    }?;
    let items = non_empty(rest.as_slice())?;
    let (new, refusal) = write::add(call.write(key)?, &options, Items::Args(items))?;
    Ok(Reply::Answers(new, refusal))
}
