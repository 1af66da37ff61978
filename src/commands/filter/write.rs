//! The one path of an add: create the filter if needed, add the items, and commit.

use std::ffi::CStr;

use arrayvec::ArrayVec;

use super::clock::{self, Times};
use super::family::{ADVANCE_EVENT, AddOptions, FilterFamily};
use super::items::Items;
use super::record;
use super::replicate::{self, Add, Replication};
use super::spelt::Spelt;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::commands::syntax::non_empty;
use crate::host::{self, Arg, Change, Replicate, Server, Slot, WriteEnv, records};
use crate::sketch::filter::batch::{AddMode, Answers};
use crate::sketch::filter::params::Format;

/// The options and the items of an INSERT command, from its arguments after the key.
#[inline(always)]
pub fn insert_arguments<'a, O: AddOptions>(words: &'a [Arg], server: Server) -> Result<(O, &'a [Arg])> {
    let mut rest = words.iter();
    let options = match O::of_insert(&mut rest.by_ref().map(Arg::bytes)) {
        Err(_) if server.is_replay() => {
            rest = words.iter();
            O::of_replayed_insert(&mut rest.by_ref().map(Arg::bytes))
        }
        parsed => parsed,
    }?;
    Ok((options, non_empty(rest.as_slice())?))
}

/// Returns an answer for each item that was dealt with, and the error that stopped the others.
#[inline(always)]
pub fn add<F: FilterFamily>(
    slot: Slot<F>,
    options: &F::Options,
    items: Items,
    mode: AddMode,
) -> Result<(Answers, Option<Error>)> {
    if records::any_open() {
        add_and_record(slot, options, items, mode)
    } else {
        add_and_commit(slot, options, items, mode)
    }
}

#[cold]
fn add_and_record<F: FilterFamily>(
    slot: Slot<F>,
    options: &F::Options,
    items: Items,
    mode: AddMode,
) -> Result<(Answers, Option<Error>)> {
    let (server, key) = (slot.server(), slot.key_name());
    let outcome = add_and_commit(slot, options, items, mode);
    record::note_add(server, key, items, mode, outcome.as_ref().map(|(answers, _)| &answers[..]));
    outcome
}

#[inline(always)]
fn add_and_commit<F: FilterFamily>(
    mut slot: Slot<F>,
    options: &F::Options,
    items: Items,
    mode: AddMode,
) -> Result<(Answers, Option<Error>)> {
    let (server, key) = (slot.server(), slot.key_name());
    let env = WriteEnv::new(server, options.time());
    if slot.any_value().is_none() {
        items.check_limit(None::<&F>, &env)?;
        if options.no_create() {
            return Err(Error::NotFound);
        }
        slot.store(F::create_for(options, |format| items.least_capacity(format), server, &env)?);
    }
    let created = slot.is_new();
    let filter = slot.value()?.ok_or(Error::NotFound)?;
    filter.check_options(options)?;
    items.check_limit(Some(&*filter), &env)?;

    let (mut answers, mut times) = (Answers::new(), Times::default());
    let outcome = match filter.clock() {
        None => items.add_to(filter, mode, &mut answers, &env),
        Some(_) => {
            clock::add_to_window(filter, key, (items, mode), options, &env, (&mut answers, &mut times))?
        }
    };

    let (format, has_listeners) = (filter.format(), server.has_listeners());
    let add = Add {
        format,
        copies_may_differ: filter.may_be_sized_by_settings() || host::scripts_may_have_diverged(),
        has_options: has_listeners && *options != F::Options::default(),
        names_time: options.time().or(options.renewal_time()).is_some() || options.no_renew(),
        created,
        advanced: times.advanced,
        changed: outcome.changed,
        took_items: outcome.done > 0 && !(options.no_renew() && outcome.left_out && !answers.contains(&true)),
        left_out: outcome.left_out,
        stopped: outcome.error.is_some(),
    };
    let (replication, events) = (replicate::decide(add), events::<F>(add, outcome.growths));
    if !events.is_empty() || replication != Replication::Nothing && has_listeners {
        let spelt = match replication {
            Replication::Nothing | Replication::Verbatim => None,
            _ if !has_listeners => None,
            Replication::Header => Some(Spelt::header(filter)),
            Replication::Advance => Some(Spelt::advance(times.first)),
            Replication::Items => Some(Spelt::items(filter, add, times, items, &answers)),
        };
        let resized = times.advanced || outcome.resized;
        let change =
            Change { replicate: Replicate::Verbatim, events: &events, resized, growths: outcome.growths };
        Spelt::commit(spelt.as_ref(), slot, change);
    }
    if times.is_too_late {
        return Err(Error::OutlastedWindow);
    }
    // RedisBloom also replicates the items that its full filter refused. A filter in its format has
    // the same bits here, so that is no error.
    let refused_there_too = |error: &Error| {
        matches!(error, Error::Full | Error::TooManyLayers(_))
            && format == Format::RedisBloom
            && env.is_replay()
    };
    Ok((answers, outcome.error.filter(|error| !refused_there_too(error))))
}

#[inline(always)]
fn events<F: FilterFamily>(add: Add, growths: u32) -> ArrayVec<&'static CStr, 4> {
    let mut events = ArrayVec::new();
    let mut note = |happened, event| {
        if happened {
            events.push(event);
        }
    };
    note(add.created, F::EVENTS.create);
    note(add.advanced, ADVANCE_EVENT);
    note(add.changed, F::EVENTS.add);
    note(growths > 0, F::EVENTS.grow);
    events
}

/// [`add`] for one item. Returns whether it went in as new.
#[inline(always)]
pub fn add_one<F: FilterFamily>(slot: Slot<F>, item: &Arg, mode: AddMode) -> Result<bool> {
    let (new, error) = add(slot, &F::Options::default(), Items::Args(std::slice::from_ref(item)), mode)?;
    error.map_or(Ok(new.first() == Some(&true)), Err)
}

/// [`add`] for a reply that has no place for an error after the answers.
pub fn add_all<F: FilterFamily>(slot: Slot<F>, options: &F::Options, items: Items) -> Result<Answers> {
    match add(slot, options, items, AddMode::default())? {
        (new, None) => Ok(new),
        (new, Some(cause)) => Err(Error::StoppedMidway {
            cause: cause.to_string().into(),
            refusal: cause.refusal(),
            done: new.len(),
        }),
    }
}
