//! CF.ADD, CF.ADDNX, CF.INSERT and CF.INSERTNX.

use super::options::CfOptions;
use super::settings;
use crate::base::error::{Error, Result};
use crate::commands::filter::family::{AddOptions, FilterFamily};
use crate::commands::filter::items::Items;
use crate::commands::filter::replicate::copies_may_differ;
use crate::commands::filter::write;
use crate::commands::syntax::{self, ITEM, ITEMS, KEY};
use crate::host::{self, Access, Call, Change, Command, List, Replicate, Reply};
use crate::sketch::filter::Filter;
use crate::sketch::filter::batch::{AddMode, Added};
use crate::sketch::filter::cf::DeletableFilter;
use crate::sketch::filter::params::Format;

pub(super) fn commands() -> Vec<Command> {
    let inserting = || [KEY].into_iter().chain(syntax::optional(CfOptions::KEYWORDS)).chain([ITEMS]);
    vec![
        Command::new("cf.add", Access::Grow, add::<false>)
            .takes([KEY, ITEM])
            .fast()
            .about(c"Adds a copy of an item, creating the filter if needed.", c"O(layers)"),
        Command::new("cf.addnx", Access::Grow, add::<true>)
            .takes([KEY, ITEM])
            .fast()
            .about(c"Adds an item unless it looks present, creating the filter if needed.", c"O(layers)"),
        Command::new("cf.insert", Access::Grow, insert::<false>).takes(inserting()).fast().about(
            c"Adds a copy of each item, creating the filter with the given options if needed.",
            c"O(items * layers)",
        ),
        Command::new("cf.insertnx", Access::Grow, insert::<true>).takes(inserting()).fast().about(
            c"Adds the items that do not look present, creating the filter if needed.",
            c"O(items * layers)",
        ),
    ]
}

#[inline(always)]
fn add<'c, const ONLY_ABSENT: bool>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, item] = call.args() else { return Err(Error::Arity) };
    let (server, bytes) = (*call.server(), item.bytes());
    let mut slot = call.write_for::<DeletableFilter>(key, bytes)?;
    let Some(filter) = slot.value()? else {
        let items = Items::Args(std::slice::from_ref(item));
        return write::add(slot, &CfOptions::default(), items, AddMode::default())?
            .1
            .map_or(Ok(Reply::Bool(true)), Err);
    };
    if ONLY_ABSENT && filter.contains_one(bytes, &server) {
        if filter.format() == Format::Native && copies_may_differ(filter, server) {
            slot.commit(Change::in_place(Replicate::Verbatim, &[]));
        }
        return Ok(Reply::Bool(false));
    }
    let Added { resized, growths, error, .. } = filter.add_one(bytes, settings::max_layers(), &server);
    if let Some(error) = error {
        return Err(error);
    }
    let events = [DeletableFilter::EVENTS.add, DeletableFilter::EVENTS.grow];
    let events = &events[..1 + usize::from(growths > 0)];
    slot.commit(Change { replicate: Replicate::Verbatim, events, resized, growths });
    Ok(Reply::Bool(true))
}

fn insert<'c, const ONLY_ABSENT: bool>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, words @ ..] = call.args() else { return Err(Error::Arity) };
    let server = *call.server();
    let (options, items) = write::insert_arguments::<CfOptions>(words, server)?;
    let mode = AddMode { only_absent: ONLY_ABSENT, past_full: true };
    let (added, error) = write::add::<DeletableFilter>(call.write(key)?, &options, Items::Args(items), mode)?;
    if !ONLY_ABSENT && !added.contains(&false) {
        return Ok(Reply::Answers(added, error));
    }
    // An item that was left out either looks present, or found the filter full.
    let mut answers: List<_> = added.iter().map(|&added| if added { 1 } else { -1 }).collect();
    if ONLY_ABSENT && let Ok(Some(filter)) = call.read::<DeletableFilter>(key) {
        let left_out = answers.iter_mut().zip(items).filter(|(answer, _)| **answer < 0);
        left_out.for_each(|(answer, item)| *answer += i64::from(filter.contains_one(item.bytes(), &server)));
    }
    if answers.contains(&-1) {
        host::count_refusal(&Error::Full);
    }
    Ok(if !ONLY_ABSENT && server.speaks_resp3() {
        Reply::Answers(added, error)
    } else {
        Reply::Integers(answers, error)
    })
}
