//! BF.BULKADD and BF.BULKEXISTS: many items in one string, which the server need not parse.

use super::options::{BulkOptions, Options};
use super::some;
use super::split::Bulk;
use super::write::{self, Items};
use crate::error::{Error, Result};
use crate::filter::Answers;
use crate::host::{Arg, Call, Reply};

/// `BF.BULKADD key [BF.INSERT's options] [COUNT] (LINES | WIDTH n) data`
pub fn bulk_add<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let (key, options, bulk) = arguments(call.args())?;
    let mut slot = call.write(key)?;
    if slot.filter()?.is_none() && !options.adding.no_create && bulk.items().next().is_none() {
        return bulk.check_limit(None, 0).map(|()| reply(options, &bulk, &[]));
    }
    let new = write::add_all(slot, &options.adding, Items::Bulk(bulk))?;
    Ok(reply(options, &bulk, &new))
}

/// `BF.BULKEXISTS key [COUNT] (LINES | WIDTH n) data`
pub fn bulk_exists<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let (key, options, bulk) = arguments(call.args())?;
    if options.adding != Options::default() {
        return Err(Error::UnknownArgument);
    }
    let filter = call.read(key)?;
    bulk.check_limit(filter, 0)?;
    let mut found = Answers::with_capacity(bulk.places());
    match filter {
        Some(filter) => filter.contains(bulk.items(), &mut found, call.server()),
        None => found.resize(bulk.places(), false),
    }
    Ok(reply(options, &bulk, &found))
}

fn arguments(args: &[Arg]) -> Result<(&Arg, BulkOptions, Bulk<'_>)> {
    let [key, words @ .., data] = args else { return Err(Error::Arity) };
    let options = BulkOptions::parse(some(words)?.iter().map(Arg::bytes))?;
    Ok((key, options, Bulk::new(data.bytes(), options.split)?))
}

fn reply(options: BulkOptions, bulk: &Bulk, answers: &[bool]) -> Reply<'static> {
    match options.count {
        true => Reply::Integer(answers.iter().map(|&answer| u32::from(answer)).sum::<u32>().into()),
        false => Reply::Bytes(bulk.bitmap(answers).into()),
    }
}
