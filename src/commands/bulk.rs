//! BF.BULKADD and BF.BULKEXISTS: many items in one string, which the server need not parse.

use super::options::{BulkOptions, Options};
use super::split::Bulk;
use super::write::{self, Items, Setup, Verbatim};
use super::{create, some};
use crate::error::{Error, Result};
use crate::filter::{Answers, Env, Filter};
use crate::host::{Arg, Call, Reply, Server, Slot};

/// With these limits a call takes about a second at most.
const MAX_ITEMS: usize = 5_000_000;
/// The items of a call times the cache lines that each touches.
const MAX_PROBES: usize = 100_000_000;

/// `BF.BULKADD key [NOCREATE] [COUNT] (LINES | WIDTH n) data`
pub fn bulk_add<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let (key, words, options, bulk) = arguments(call.args())?;
    let mut slot = call.write(key)?;
    if slot.filter()?.is_none() {
        check_limit(None, &bulk, 0, slot.server())?;
        if options.no_create {
            return Err(Error::NotFound);
        } else if bulk.items().next().is_none() {
            return Ok(reply(options, &bulk, &[]));
        }
    }
    let setup = create::if_missing(&mut slot, &Options::default())?;
    check_add(&mut slot, &setup, &bulk)?;
    let new = write::add_all(&mut slot, setup, Items::Bulk(words, bulk), Verbatim::Allowed)?;
    Ok(reply(options, &bulk, &new))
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

/// Checks the limit against the filter that the items would go into.
pub(super) fn check_add(slot: &mut Slot, setup: &Setup, bulk: &Bulk) -> Result<()> {
    let server = slot.server();
    let filter =
        if let Setup::Create(filter) = setup { Some(filter) } else { slot.filter()?.map(|filter| &*filter) };
    check_limit(filter, bulk, bulk.places(), server)
}

/// Refuses a call that would block the server for long. `added` is how far the filter may grow.
fn check_limit(filter: Option<&Filter>, bulk: &Bulk, added: usize, server: Server) -> Result<()> {
    let probes = |items: usize| filter.map_or(1, |filter| filter.probes_after(added.min(items) as u64));
    let fits = |items: usize| items <= MAX_ITEMS && items * probes(items) <= MAX_PROBES;
    if fits(bulk.places()) || server.is_replay() {
        return Ok(());
    }
    let (mut most, mut too_many) = (0, bulk.places());
    while most + 1 < too_many {
        let middle = most.midpoint(too_many);
        if fits(middle) { most = middle } else { too_many = middle }
    }
    Err(Error::TooManyItems { most })
}

fn reply(options: BulkOptions, bulk: &Bulk, answers: &[bool]) -> Reply<'static> {
    match options.count {
        true => Reply::Integer(answers.iter().map(|&answer| u32::from(answer)).sum::<u32>().into()),
        false => Reply::Bytes(bulk.bitmap(answers).into()),
    }
}
