//! BF.ADD, BF.MADD and BF.INSERT, and the adding that BF.BULKADD shares with them.

use super::options::Options;
use super::{create, reshape, some};
use crate::error::{Error, Result};
use crate::filter::{Answers, Env};
use crate::host::{Arg, Call, Reply, Slot};

const ADD_EVENT: &std::ffi::CStr = c"bloom.add";

/// `BF.ADD key item`
#[inline(always)]
pub fn add<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, item] = call.args() else { return Err(Error::Arity) };
    let mut slot = call.write(key)?;
    create::if_missing(&mut slot, &Options::default())?;
    if let Some(new) = slot.filter()?.and_then(|filter| filter.try_add_one(item.bytes())) {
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
    create::if_missing(&mut slot, options)?;
    let mut new = Answers::with_capacity(items.len());
    let replicate_part = |slot: &Slot, done: usize| slot.replicate(c"BF.MADD", &items[..done]);
    let refusal = add_items(&mut slot, items.iter().map(Arg::bytes), &mut new, replicate_part)?;
    Ok((new, refusal))
}

/// Adds items to the filter in `slot`, and passes on exactly what took effect: the command itself,
/// or, if the filter refused an item, whatever `replicate_part` makes of the items before it.
#[inline(always)]
pub fn add_items<'a>(
    slot: &mut Slot,
    items: impl Iterator<Item = &'a [u8]>,
    new: &mut Answers,
    replicate_part: impl FnOnce(&Slot, usize),
) -> Result<Option<Error>> {
    let server = slot.server();
    if let Some(now) = slot.filter()?.and_then(|filter| filter.due(&server))
        && !server.is_replay()
    {
        reshape::advance_to(slot, now)?;
    }
    let filter = slot.filter()?.ok_or(Error::NotFound)?;
    let earlier_burst = filter.burst_end();
    let added = filter.add(items, new, &server);
    if added.grew {
        if let Some(end) = filter.burst_end().filter(|&end| Some(end) != earlier_burst && !server.is_replay())
        {
            // The memory has to come back even if no write follows the burst.
            slot.schedule(end.saturating_sub(server.now()) + 1, reshape::advance_to_present);
        }
        slot.restructured();
    }
    if added.changed {
        match added.error {
            None => slot.replicate_verbatim(),
            Some(_) => replicate_part(slot, added.done),
        }
        slot.announce(ADD_EVENT);
    }
    // RedisBloom replicates the items that it refused, too. With its bits, so have we.
    Ok(added.error.filter(|error| !(*error == Error::Full && server.is_replay())))
}
