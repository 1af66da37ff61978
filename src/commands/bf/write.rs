//! The write that all adding commands share, and what it sends to replicas and the AOF.

use std::ffi::CStr;

use arrayvec::ArrayVec;

use super::advance::ADVANCE_EVENT;
use super::create::{self, CREATE_EVENT};
use super::options::Options;
use super::split::Bulk;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::host::Piece::{Args, Bytes, Words};
use crate::host::{Arg, Change, Piece, Replicate, Slot, WriteEnv, copies_may_differ};
use crate::sketch::filter::Filter;
use crate::sketch::filter::batch::{Added, Answers};
use crate::sketch::filter::bf::BloomFilter;
use crate::sketch::filter::dump::{Dump, HEADER_CURSOR};
use crate::sketch::filter::params::Format;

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

    #[inline(always)]
    fn check_limit(&self, filter: Option<&BloomFilter>, env: &WriteEnv) -> Result<()> {
        match self {
            Self::Bulk(bulk) if !env.is_replay() => bulk.check_limit(filter, bulk.places()),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn add_to(&self, filter: &mut BloomFilter, env: &WriteEnv) -> (Answers, Added) {
        let mut new = Answers::new();
        let added = match self {
            Self::Args(args) => {
                new.reserve_exact(args.len());
                filter.add(args.iter().map(Arg::bytes), &mut new, env)
            }
            Self::Bulk(bulk) => {
                new.reserve_exact(bulk.places());
                filter.add(bulk.items(), &mut new, env)
            }
        };
        (new, added)
    }
}

/// Creates the filter if needed, and adds the items. Returns an answer for each item that went in,
/// and the error that stopped the others.
#[inline(always)]
pub fn add(mut slot: Slot<BloomFilter>, options: &Options, items: Items) -> Result<(Answers, Option<Error>)> {
    let (server, name) = (slot.server(), slot.name());
    let env = WriteEnv::new(server, options.time);
    if slot.any_value().is_none() {
        items.check_limit(None, &env)?;
        if options.no_create {
            return Err(Error::NotFound);
        }
        slot.store(create::new_filter(options, |format| items.least_capacity(format), server, &env)?);
    }
    let created = slot.is_new();
    let filter = slot.value()?.ok_or(Error::NotFound)?;
    items.check_limit(Some(filter), &env)?;

    let advanced = filter.catch_up(&env)?;
    let (new, added) = items.add_to(filter, &env);

    let happened = [
        (created, CREATE_EVENT),
        (advanced, ADVANCE_EVENT),
        (added.changed, ADD_EVENT),
        (added.growths > 0, GROW_EVENT),
    ];
    let events: ArrayVec<_, 4> = happened.into_iter().filter_map(|(it, event)| it.then_some(event)).collect();
    // RedisBloom also replicates the items that its full filter refused. A filter in its format has
    // the same bits here, so that is no error.
    let refused_there_too = matches!(added.error, Some(Error::Full | Error::TooManyLayers(_)))
        && filter.format() == Format::RedisBloom
        && env.is_replay();
    if !events.is_empty() || added.done > 0 && copies_may_differ() {
        let spelt = Spelt::new(filter, options, created, advanced, items, &added);
        let pieces = spelt.as_ref().map(|spelt| spelt.pieces(name));
        let replicate = match spelt.as_ref().zip(pieces.as_ref()) {
            Some((spelt, pieces)) => Replicate::Command(spelt.command, pieces),
            None => Replicate::Verbatim,
        };
        let resized = advanced || added.resized;
        slot.commit(Change { replicate, events: &events, resized, growths: added.growths });
    }
    Ok((new, added.error.filter(|_| !refused_there_too)))
}

/// The command that repeats just what a call did, whatever the settings and the clock of a replica.
struct Spelt<'a> {
    command: &'static CStr,
    words: String,
    items: Piece<'a>,
    header: Option<Vec<u8>>,
}

impl<'a> Spelt<'a> {
    /// `None` if the call itself is such a command.
    #[inline(always)]
    fn new(
        filter: &BloomFilter,
        options: &Options,
        created: bool,
        advanced: bool,
        items: Items<'a>,
        added: &Added,
    ) -> Option<Self> {
        // A replay would believe a client's time, and a RedisBloom replica would refuse some options.
        let plain =
            *options == Options::default() || options.time.is_none() && filter.format() == Format::Native;
        if plain && !created && !advanced && added.error.is_none() {
            return None;
        }
        let time = filter.time().filter(|_| created || advanced);
        if added.done == 0 {
            let (command, words) = if created {
                (BloomFilter::LOAD_COMMAND, HEADER_CURSOR)
            } else {
                (c"BF.ADVANCE", time.unwrap_or(0))
            };
            return Some(Self {
                command,
                words: words.to_string(),
                items: Args(&[]),
                header: created.then(|| filter.header()),
            });
        }
        let mut words = if created { Options::spell(&filter.params()) } else { "NOCREATE".into() };
        words.extend(time.map(|time| format!(" TIME {time}")));
        let (command, last_words, items) = match items {
            Items::Args(args) => (c"BF.INSERT", "ITEMS".into(), Args(&args[..added.done])),
            Items::Bulk(bulk) if added.error.is_none() => (c"BF.BULKADD", bulk.option(), Bytes(bulk.data())),
            Items::Bulk(bulk) => (c"BF.BULKADD", bulk.option(), Bytes(bulk.before(added.done))),
        };
        Some(Self { command, words: words + " " + &last_words, items, header: None })
    }

    fn pieces(&'a self, name: Piece<'a>) -> [Piece<'a>; 3] {
        [name, Words(&self.words), self.header.as_deref().map_or(self.items, Bytes)]
    }
}

/// Like [`add`], for a reply that has no place for an error after the answers.
pub fn add_all(slot: Slot<BloomFilter>, options: &Options, items: Items) -> Result<Answers> {
    match add(slot, options, items)? {
        (new, None) => Ok(new),
        (new, Some(cause)) => Err(Error::StoppedMidway { cause: cause.into(), done: new.len() }),
    }
}
