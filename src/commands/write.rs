//! The write that all adding commands share, and what it sends to replicas and the AOF.
//!
//! A call can do two things: set the key up, by creating its filter or moving its window on, and
//! add items. Both travel in one BF.APPLY. As two commands the server would wrap them in MULTI,
//! which Redis 7 and Valkey 9.1 drop from an AOF if the default user may not run them.

use std::ffi::CStr;

use super::ageing;
use super::split::Bulk;
use crate::error::{Error, Result};
use crate::filter::{Answers, Env, Filter, Format};
use crate::host::Piece::{Args, Bytes};
use crate::host::{Arg, Reply, Slot};

pub const ADD_EVENT: &CStr = c"bloom.add";

/// What is to be done to the key before the items go in.
pub enum Setup {
    None,
    Create(Filter),
    /// The primary's time, for a window.
    Advance(u64),
}

/// A setup that has taken effect.
pub enum Done {
    /// A new filter's header, which spells out the seed and every default.
    Header(Vec<u8>),
    Time(u64),
}

impl Done {
    /// Sends it as a command of its own.
    pub fn replicate(&self, slot: &Slot) {
        match self {
            Self::Header(header) => slot.replicate(c"BF.LOADCHUNK", &[Bytes(b"1"), Bytes(header)]),
            Self::Time(time) => slot.replicate(c"BF.ADVANCE", &[Bytes(time.to_string().as_bytes())]),
        }
    }
}

/// The items of a call.
#[derive(Clone, Copy)]
pub enum Items<'a> {
    Args(&'a [Arg]),
    /// With the options that came before the data.
    Bulk(&'a [Arg], Bulk<'a>),
}

/// Whether the running command, sent on as it is, would just add its items.
pub enum Verbatim {
    Allowed,
    No,
}

/// Returns an answer for each item that went in, and the error that stopped the others.
#[inline(always)]
pub fn add(
    slot: &mut Slot,
    setup: Setup,
    items: Items,
    verbatim: Verbatim,
) -> Result<(Answers, Option<Error>)> {
    let server = slot.server();
    let burst = ageing::burst_end(slot);
    let mut done = set_up(slot, setup)?;
    let filter = slot.filter()?.ok_or(Error::NotFound)?;
    let format = filter.format();
    let mut new = Answers::new();
    let added = match items {
        Items::Args(args) => {
            new.reserve_exact(args.len());
            filter.add(args.iter().map(Arg::bytes), &mut new, &server)
        }
        Items::Bulk(_, bulk) => {
            new.reserve_exact(bulk.places());
            filter.add(bulk.items(), &mut new, &server)
        }
    };
    if added.grew {
        slot.restructured();
    }
    ageing::watch_burst(slot, burst);
    // A RedisBloom replica can follow filters in its format, and it has no BF.APPLY.
    if let Some(done) = done.take_if(|_| !added.changed || format == Format::RedisBloom) {
        done.replicate(slot);
    }
    if added.changed {
        match (done, &added.error, verbatim) {
            (None, None, Verbatim::Allowed) => slot.replicate_verbatim(),
            (done, error, _) => replicate_items(slot, done, items, error.is_some().then_some(added.done)),
        }
        slot.announce(ADD_EVENT);
    }
    // RedisBloom also replicates the items that its full filter refused. Only a filter in its
    // format can be full here, and that one has the same bits, so this is no error.
    Ok((new, added.error.filter(|error| !(*error == Error::Full && server.is_replay()))))
}

/// Like [`add`], for a reply that has no place for an error after the answers.
pub fn add_all(slot: &mut Slot, setup: Setup, items: Items, verbatim: Verbatim) -> Result<Answers> {
    match add(slot, setup, items, verbatim)? {
        (new, None) => Ok(new),
        (new, Some(cause)) => Err(Error::StoppedMidway { cause: cause.into(), done: new.len() }),
    }
}

/// A setup that is a whole command.
pub fn set_up_alone(slot: &mut Slot, setup: Setup) -> Result<Reply<'static>> {
    if let Some(done) = set_up(slot, setup)? {
        done.replicate(slot);
    }
    Ok(Reply::Ok)
}

/// Carries a setup out, without replicating it. A client's write also brings a window up to date.
#[inline(always)]
fn set_up(slot: &mut Slot, setup: Setup) -> Result<Option<Done>> {
    let server = slot.server();
    let due = |filter: &Filter| filter.due(&server).filter(|_| !server.is_replay());
    let time = match setup {
        Setup::Create(mut filter) => {
            if let Some(now) = due(&filter) {
                filter.advance(now);
            }
            let header = filter.header();
            slot.store(filter);
            slot.announce(c"bloom.reserve");
            return Ok(Some(Done::Header(header)));
        }
        Setup::Advance(time) => Some(time),
        Setup::None => slot.filter()?.and_then(|filter| due(filter)),
    };
    let Some(time) = time else { return Ok(None) };
    if !slot.filter()?.ok_or(Error::NotFound)?.advance(time) {
        return Ok(None);
    }
    slot.restructured();
    slot.announce(c"bloom.advance");
    Ok(Some(Done::Time(time)))
}

/// `only` is the number of items that went in, if some did not.
fn replicate_items(slot: &Slot, done: Option<Done>, items: Items, only: Option<usize>) {
    let (options, rest) = match items {
        Items::Args(args) => (None, Args(&args[..only.unwrap_or(args.len())])),
        Items::Bulk(options, bulk) => {
            (Some(Args(options)), Bytes(only.map_or(bulk.data(), |only| bulk.before(only))))
        }
    };
    let apply = |word, value: &[u8]| {
        slot.replicate(c"BF.APPLY", &[Bytes(word), Bytes(value), options.unwrap_or(Bytes(b"ITEMS")), rest]);
    };
    match (done, options) {
        (Some(Done::Header(header)), _) => apply(b"HEADER", &header),
        (Some(Done::Time(time)), _) => apply(b"TIME", time.to_string().as_bytes()),
        (None, Some(options)) => slot.replicate(c"BF.BULKADD", &[options, rest]),
        (None, None) => slot.replicate(c"BF.MADD", &[rest]),
    }
}
