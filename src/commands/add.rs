//! BF.ADD, BF.MADD and BF.INSERT.

use super::options::Options;
use super::write::{self, ADD_EVENT, Items, Verbatim};
use super::{create, some};
use crate::error::{Error, Result};
use crate::filter::{Answers, Env, Format, anticipate};
use crate::host::{Arg, Call, Reply, Slot};

/// `BF.ADD key item`
#[inline(always)]
pub fn add<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, item] = call.args() else { return Err(Error::Arity) };
    let bytes = item.bytes();
    anticipate(bytes);
    let mut slot = call.write(key)?;
    if let Some(new) = slot.filter()?.and_then(|filter| filter.try_add_one(bytes)) {
        if new {
            slot.replicate_verbatim();
            slot.announce(ADD_EVENT);
        }
        return Ok(Reply::Bool(new));
    }
    let (new, refusal) = add_arguments(slot, &Options::default(), std::slice::from_ref(item))?;
    refusal.map_or(Ok(Reply::Bool(new.first() == Some(&true))), Err)
}

/// `BF.MADD key item [item ...]`
pub fn madd<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, items @ ..] = call.args() else { return Err(Error::Arity) };
    let items = some(items)?;
    let (new, refusal) = add_arguments(call.write(key)?, &Options::default(), items)?;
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
    let (new, refusal) = add_arguments(call.write(key)?, &options, items)?;
    Ok(Reply::Answers(new, refusal))
}

fn add_arguments(mut slot: Slot, options: &Options, items: &[Arg]) -> Result<(Answers, Option<Error>)> {
    let setup = create::if_missing(&mut slot, options)?;
    // A RedisBloom replica would refuse some spellings of BF.INSERT's options that we take.
    let risky = *options != Options::default()
        && slot.any_filter().is_none_or(|filter| filter.format() != Format::Native);
    write::add(&mut slot, setup, Items::Args(items), if risky { Verbatim::No } else { Verbatim::Allowed })
}
