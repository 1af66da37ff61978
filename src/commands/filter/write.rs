//! The write that all adding commands share.

use arrayvec::ArrayVec;

use super::clock;
use super::family::{ADVANCE_EVENT, AddOptions, FilterFamily};
use super::items::Items;
use super::replicate::{Explicit, Outcome, copies_may_differ};
use super::reserve::commit_empty;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::pages::Touch;
use crate::commands::syntax::non_empty;
use crate::host::{Arg, Change, Replicate, Server, Slot, WriteEnv};
use crate::sketch::filter::batch::{AddMode, Answers};
use crate::sketch::filter::params::Format;

/// A call of this many items takes long enough for the clock to matter.
const LONG_CALL: usize = 1000;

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

/// Creates the filter if needed, and adds the items. Returns an answer for each item that was dealt
/// with, and the error that stopped the others.
#[inline(always)]
pub fn add<F: FilterFamily>(
    mut slot: Slot<F>,
    options: &F::Options,
    items: Items,
    mode: AddMode,
) -> Result<(Answers, Option<Error>)> {
    let (server, key, name) = (slot.server(), slot.key_name(), slot.name());
    let env = WriteEnv::new(server, options.time());
    if slot.any_value().is_none() {
        items.check_limit(None::<&F>, &env)?;
        if options.no_create() {
            return Err(Error::NotFound);
        }
        F::create_for(options, |format| items.least_capacity(format), &mut slot, &env)?;
    }
    let created = slot.is_new();
    let filter = slot.value()?.ok_or(Error::NotFound)?;
    items.check_limit(Some(&*filter), &env)?;
    let _new_layers = match items.map_pages(filter, Touch::Write, server) {
        Ok(faults) => faults,
        Err(postponed) => {
            // The pages belong to this very filter, so it must be there when the call runs again.
            if created {
                commit_empty(slot, F::EVENTS.create);
            }
            return Err(postponed);
        }
    };

    let advanced = filter.catch_up(&env)?;
    if let Some(seconds) = clock::seconds_ahead(filter, &env) {
        clock::warn_of_window_ahead(key, seconds);
    }
    let (answers, mut added) = items.write(|items, answers| filter.add_as(items, answers, mode, &env));
    let time = filter.time().filter(|_| created || advanced);
    let renewed = match answers.len() >= LONG_CALL && filter.time().is_some() {
        true => clock::renew(filter, items, &mut added, options, env.now(), server)?,
        false => None,
    };
    let in_time = renewed.map_or(Ok(()), |time| clock::check_in_time(filter, time, server));
    let advanced = advanced || renewed.is_some();

    let happened = [
        (created, F::EVENTS.create),
        (advanced, ADVANCE_EVENT),
        (added.changed, F::EVENTS.add),
        (added.growths > 0, F::EVENTS.grow),
    ];
    let events: ArrayVec<_, 4> = happened.into_iter().filter_map(|(it, event)| it.then_some(event)).collect();
    // RedisBloom also replicates the items that its full filter refused. A filter in its format has
    // the same bits here, so that is no error.
    let refused_there_too = matches!(added.error, Some(Error::Full | Error::TooManyLayers(_)))
        && filter.format() == Format::RedisBloom
        && env.is_replay();
    let repeatable = !added.left_out || added.error.is_none() && filter.format() == Format::Native;
    if !events.is_empty() || added.done > 0 && repeatable && copies_may_differ(filter, server) {
        let explicit = Explicit::new(
            filter,
            options,
            Outcome { server, created, time, renewed, items, answers: &answers, added: &added },
        );
        let pieces = explicit.as_ref().map(|explicit| (explicit.command, explicit.pieces(name)));
        let replicate = pieces
            .as_ref()
            .map_or(Replicate::Verbatim, |(command, pieces)| Replicate::Command(command, pieces));
        slot.commit(Change {
            replicate,
            events: &events,
            resized: advanced || added.resized,
            growths: added.growths,
        });
    }
    in_time.map(|()| (answers, added.error.filter(|_| !refused_there_too)))
}

/// Like [`add`], for a reply that has no place for an error after the answers.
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
