//! CF.ADD, CF.ADDNX, CF.INSERT and CF.INSERTNX.

use super::options::CfOptions;
use crate::base::error::{Error, Result};
use crate::commands::filter::family::AddOptions;
use crate::commands::filter::items::Items;
use crate::commands::filter::write;
use crate::commands::syntax::{self, ITEM, ITEMS, KEY};
use crate::host::{self, Access, Call, Command, List, Reply};
use crate::sketch::filter::Filter;
use crate::sketch::filter::batch::AddMode;
use crate::sketch::filter::cf::DeletableFilter;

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
    let mode = AddMode { only_absent: ONLY_ABSENT, past_full: false };
    write::add_one::<DeletableFilter>(call.write_for(key, item.bytes())?, item, mode).map(Reply::Bool)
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
    let filter = call.read::<DeletableFilter>(key).ok().flatten();
    let is_distinct = filter.is_some_and(DeletableFilter::is_distinct);
    if let Some(filter) = filter.filter(|_| ONLY_ABSENT || is_distinct) {
        let left_out = answers.iter_mut().zip(items).filter(|(answer, _)| **answer < 0);
        left_out.for_each(|(answer, item)| *answer += i64::from(filter.contains_one(item.bytes(), &server)));
    }
    if answers.contains(&-1) {
        host::count_refusal(&Error::Full);
    }
    // In RESP3 CF.INSERT answers with booleans. For a distinct filter, `false` must not also mean "refused".
    Ok(if !ONLY_ABSENT && server.speaks_resp3() && !(is_distinct && answers.contains(&-1)) {
        Reply::Answers(added, error)
    } else {
        Reply::Integers(answers, error)
    })
}
