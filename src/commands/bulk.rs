//! BF.BULKADD and BF.BULKEXISTS: many items in one string, which the server need not parse.

use super::options::Options;
use super::split::{Bulk, BulkOptions};
use super::{add, create, some};
use crate::error::{Error, Result};
use crate::filter::{Answers, Env, Filter};
use crate::host::{Arg, Call, Reply, Server, Slot};

/// With these limits a call takes about a second at most.
const MAX_ITEMS: usize = 5_000_000;
/// The items of a call times the layers that each is looked up in.
const MAX_LOOKUPS: usize = 100_000_000;

/// `BF.BULKADD key [NOCREATE] [COUNT] (LINES | WIDTH n) data`
pub fn bulk_add<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let (key, words, options, bulk) = arguments(call.args())?;
    let mut slot = call.write(key)?;
    let server = slot.server();
    let mut new = Answers::new();
    if let Some(filter) = slot.filter()? {
        check_limit(Some(filter), &bulk, bulk.places(), server)?;
    } else if options.no_create {
        return Err(Error::NotFound);
    } else if check_limit(None, &bulk, 0, server).map(|()| bulk.items().next())?.is_none() {
        return Ok(reply(options, &bulk, &new));
    } else {
        let filter = create::build(&Options::default(), server)?;
        check_limit(Some(&filter), &bulk, bulk.places(), server)?;
        create::install(&mut slot, filter);
    }
    new.reserve_exact(bulk.places());
    let replicate_part = |slot: &Slot, done| slot.replicate_with(c"BF.BULKADD", words, bulk.before(done));
    match add::add_items(&mut slot, bulk.items(), &mut new, replicate_part)? {
        None => Ok(reply(options, &bulk, &new)),
        Some(cause) => Err(Error::StoppedMidway { cause: cause.into(), done: new.len() }),
    }
}

/// `BF.BULKEXISTS key [COUNT] (LINES | WIDTH n) data`
pub fn bulk_exists<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let (key, _, options, bulk) = arguments(call.args())?;
    if options.no_create {
        return Err(Error::UnknownArgument);
    }
    let filter = call.read(key)?;
    check_limit(filter, &bulk, 0, *call.server())?;
    let mut found = Answers::with_capacity(bulk.places());
    match filter {
        Some(filter) => filter.contains(bulk.items(), &mut found, call.server()),
        None => found.resize(bulk.places(), false),
    }
    Ok(reply(options, &bulk, &found))
}

fn arguments(args: &[Arg]) -> Result<(&Arg, &[Arg], BulkOptions, Bulk<'_>)> {
    let [key, words @ .., data] = args else { return Err(Error::Arity) };
    let options = BulkOptions::parse(some(words)?.iter().map(Arg::bytes))?;
    Ok((key, words, options, Bulk::new(data.bytes(), options.split)?))
}

/// Refuses a call that would block the server for long. `added` is how far the filter may grow.
fn check_limit(filter: Option<&Filter>, bulk: &Bulk, added: usize, server: Server) -> Result<()> {
    let fits = |items: usize, added: usize| {
        items * filter.map_or(1, |filter| filter.layers_after(added.min(items) as u64)) <= MAX_LOOKUPS
    };
    if bulk.places() <= MAX_ITEMS && fits(bulk.places(), added) || server.is_replay() {
        return Ok(());
    }
    // The largest number of items that fits, one bit at a time.
    let most = (0..=MAX_ITEMS.ilog2()).rev().fold(0, |most, bit| {
        Some(most | 1 << bit).filter(|&more| more <= MAX_ITEMS && fits(more, added)).unwrap_or(most)
    });
    Err(Error::TooManyItems { most })
}

fn reply(options: BulkOptions, bulk: &Bulk, answers: &[bool]) -> Reply<'static> {
    match options.count {
        true => Reply::Integer(answers.iter().map(|&answer| u32::from(answer)).sum::<u32>().into()),
        false => Reply::Bytes(bulk.bitmap(answers).into()),
    }
}
