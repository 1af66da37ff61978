//! The write that all adding commands share, and what it sends to replicas and the AOF.

use std::ffi::CStr;

use arrayvec::ArrayVec;

use super::options::Options;
use super::split::Bulk;
use super::{ageing, create};
use crate::error::{Error, Result};
use crate::filter::{Answers, Env, Format};
use crate::host::Piece::{Args, Bytes, Words};
use crate::host::{Arg, Replicate, Slot, copies_may_differ};

pub const ADD_EVENT: &CStr = c"bloom.add";
pub const GROW_EVENT: &CStr = c"bloom.grow";

/// The items of a call.
#[derive(Clone, Copy)]
pub enum Items<'a> {
    Args(&'a [Arg]),
    Bulk(Bulk<'a>),
}

impl Items<'_> {
    /// The least capacity for a filter that is created with these items. RedisBloom's own commands
    /// make in its format just the filter that it would.
    fn least_capacity(&self, format: Format) -> u64 {
        match self {
            Self::Args(_) if format == Format::RedisBloom => 0,
            Self::Args(args) => args.len() as u64,
            Self::Bulk(bulk) => bulk.items().count() as u64,
        }
    }
}

/// Creates the filter if needed, and adds the items. Returns an answer for each item that went in,
/// and the error that stopped the others.
#[inline(always)]
pub fn add(mut slot: Slot, options: &Options, items: Items) -> Result<(Answers, Option<Error>)> {
    let (server, name, burst) = (slot.server(), slot.name(), ageing::burst_end(&mut slot));
    let check_limit = |filter: Option<&_>| match items {
        Items::Bulk(bulk) if !server.is_replay() => bulk.check_limit(filter, bulk.places()),
        _ => Ok(()),
    };
    if slot.any_filter().is_none() {
        check_limit(None)?;
        if options.no_create {
            return Err(Error::NotFound);
        }
        slot.store(create::new_filter(options, |format| items.least_capacity(format), server)?);
    }
    let created = slot.is_new();
    let filter = slot.filter()?.ok_or(Error::NotFound)?;
    check_limit(Some(filter))?;
    ageing::check_clock(filter, server)?;
    // Only the primary's clock moves a window on.
    let due = filter.due(&server).or(options.time).and_then(|_| match server.is_replay() {
        true => options.time,
        false => filter.due(&server),
    });
    let advanced = due.is_some_and(|time| filter.advance(time));

    let mut new = Answers::new();
    let added = match items {
        Items::Args(args) => {
            new.reserve_exact(args.len());
            filter.add(args.iter().map(Arg::bytes), &mut new, &server)
        }
        Items::Bulk(bulk) => {
            new.reserve_exact(bulk.places());
            filter.add(bulk.items(), &mut new, &server)
        }
    };
    // RedisBloom also replicates the items that its full filter refused. A filter in its format has
    // the same bits here, so that is no error.
    let refused_there_too = matches!(added.error, Some(Error::Full | Error::TooManyLayers(_)))
        && filter.format() == Format::RedisBloom
        && server.is_replay();

    // A replay would believe a client's time, and a RedisBloom replica would refuse some options.
    let replays_alike =
        *options == Options::default() || options.time.is_none() && filter.format() == Format::Native;

    let happened = [
        (created, create::CREATE_EVENT),
        (advanced, ageing::ADVANCE_EVENT),
        (added.changed, ADD_EVENT),
        (added.growths > 0, GROW_EVENT),
    ];
    let events: ArrayVec<_, 4> = happened.into_iter().filter_map(|(it, event)| it.then_some(event)).collect();
    let time = filter.time().filter(|_| created || advanced);
    let mut words = if created { Options::spell(&filter.params()) } else { String::new() };
    words.extend(time.map(|time| format!(" TIME {time}")));
    let header = (created && added.done == 0).then(|| filter.header());
    if created || advanced || added.grew {
        slot.restructured();
        slot.count_growths(added.growths.into());
        ageing::watch_burst(&mut slot, burst);
    }

    if let Some(header) = header {
        slot.commit(Replicate::Command(c"BF.LOADCHUNK", &[name, Words("1"), Bytes(&header)]), &events);
    } else if let (0, Some(time)) = (added.done, time) {
        slot.commit(Replicate::Command(c"BF.ADVANCE", &[name, Words(&time.to_string())]), &events);
    } else if added.done == 0 || events.is_empty() && !copies_may_differ() {
        // Nothing has changed.
    } else if words.is_empty() && added.error.is_none() && replays_alike {
        slot.commit(Replicate::Verbatim, &events);
    } else {
        let (command, split, rest) = match items {
            Items::Args(args) => (c"BF.INSERT", "ITEMS".into(), Args(&args[..added.done])),
            Items::Bulk(bulk) if added.error.is_none() => (c"BF.BULKADD", bulk.option(), Bytes(bulk.data())),
            Items::Bulk(bulk) => (c"BF.BULKADD", bulk.option(), Bytes(bulk.before(added.done))),
        };
        let words = Words(if words.is_empty() { "NOCREATE" } else { &words });
        slot.commit(Replicate::Command(command, &[name, words, Words(&split), rest]), &events);
    }
    Ok((new, added.error.filter(|_| !refused_there_too)))
}

/// Like [`add`], for a reply that has no place for an error after the answers.
pub fn add_all(slot: Slot, options: &Options, items: Items) -> Result<Answers> {
    match add(slot, options, items)? {
        (new, None) => Ok(new),
        (new, Some(cause)) => Err(Error::StoppedMidway { cause: cause.into(), done: new.len() }),
    }
}
