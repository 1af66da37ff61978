//! BF.ADD, BF.MADD and BF.INSERT.

use super::options::Options;
use super::some;
use super::write::{self, ADD_EVENT, Items};
use crate::error::{Error, Result};
use crate::filter::{Env, anticipate};
use crate::host::{Arg, Call, Replicate, Reply, copies_may_differ};

/// `BF.ADD key item`
#[inline(always)]
pub fn add<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, item] = call.args() else { return Err(Error::Arity) };
    let bytes = item.bytes();
    anticipate(bytes);
    let mut slot = call.write(key)?;
    if let Some(new) = slot.filter()?.and_then(|filter| filter.try_add_one(bytes)) {
        if new {
            slot.commit(Replicate::Verbatim, &[ADD_EVENT]);
        } else if copies_may_differ() {
            slot.commit(Replicate::Verbatim, &[]);
        }
        return Ok(Reply::Bool(new));
    }
    let (new, refusal) = write::add(slot, &Options::default(), Items::Args(std::slice::from_ref(item)))?;
    refusal.map_or(Ok(Reply::Bool(new.first() == Some(&true))), Err)
}

/// `BF.MADD key item [item ...]`
pub fn madd<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, items @ ..] = call.args() else { return Err(Error::Arity) };
    let items = some(items)?;
    let (new, refusal) = write::add(call.write(key)?, &Options::default(), Items::Args(items))?;
    Ok(Reply::Answers(new, refusal))
}

/// `BF.INSERT key [options] ITEMS item [item ...]`
pub fn insert<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, words @ ..] = call.args() else { return Err(Error::Arity) };
    let mut rest = words.iter();
    let options = match Options::of_insert(&mut rest.by_ref().map(Arg::bytes)) {
        Err(_) if call.server().is_replay() => {
            rest = words.iter();
            Options::of_replayed_insert(&mut rest.by_ref().map(Arg::bytes))
        }
        parsed => parsed,
    }?;
    let items = some(rest.as_slice())?;
    let (new, refusal) = write::add(call.write(key)?, &options, Items::Args(items))?;
    Ok(Reply::Answers(new, refusal))
}
