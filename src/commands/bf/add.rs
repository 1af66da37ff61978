//! BF.ADD, BF.MADD and BF.INSERT.

use super::create;
use super::options::{ADDING, Options};
use crate::base::error::{Error, Result};
use crate::commands::filter::family::FilterFamily;
use crate::commands::filter::items::Items;
use crate::commands::filter::replicate::copies_may_differ;
use crate::commands::filter::write;
use crate::commands::syntax::{self, ITEM, ITEMS, KEY, non_empty};
use crate::host::{Access, Call, Change, Command, Replicate, Reply};
use crate::sketch::filter::batch::AddMode;
use crate::sketch::filter::bf::BloomFilter;

pub(super) fn commands() -> Vec<Command> {
    vec![
        Command::new("bf.add", Access::Grow, add)
            .takes([KEY, ITEM])
            .fast()
            .about(c"Adds an item, creating the filter if needed.", c"O(layers)"),
        Command::new("bf.madd", Access::Grow, madd)
            .takes([KEY, ITEM.repeated()])
            .fast()
            .about(c"Adds items, creating the filter if needed.", c"O(items * layers)"),
        Command::new("bf.insert", Access::Grow, insert)
            .takes([KEY])
            .takes(syntax::optional(&ADDING))
            .takes([ITEMS])
            .fast()
            .about(
                c"Adds items, creating the filter with the given options if needed.",
                c"O(items * layers)",
            ),
    ]
}

#[inline(always)]
fn add<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, item] = call.args() else { return Err(Error::Arity) };
    let bytes = item.bytes();
    let mut slot = call.write_for::<BloomFilter>(key, bytes)?;
    let server = slot.server();
    if let Some(filter) = slot.value()?
        && let Some(new) = filter.try_add_one(bytes)
    {
        if new {
            slot.commit(Change::in_place(Replicate::Verbatim, &[BloomFilter::EVENTS.add]));
        } else if copies_may_differ(filter, server) {
            slot.commit(Change::in_place(Replicate::Verbatim, &[]));
        }
        return Ok(Reply::Bool(new));
    }
    // With nothing to replicate to, a new filter and its first item need none of a batch's work.
    if slot.any_value().is_none() && !server.has_listeners() {
        create::new_filter(&Options::default(), |_| 1, &mut slot, &server)?;
        if let Some(new) = slot.any_value().and_then(|filter| filter.try_add_one(bytes)) {
            slot.commit(Change::new(
                Replicate::Verbatim,
                &[BloomFilter::EVENTS.create, BloomFilter::EVENTS.add],
            ));
            return Ok(Reply::Bool(new));
        }
    }
    let (new, refusal) = write::add::<BloomFilter>(
        slot,
        &Options::default(),
        Items::Args(std::slice::from_ref(item)),
        AddMode::default(),
    )?;
    refusal.map_or(Ok(Reply::Bool(new.first() == Some(&true))), Err)
}

fn madd<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, items @ ..] = call.args() else { return Err(Error::Arity) };
    let items = non_empty(items)?;
    let (new, refusal) = write::add::<BloomFilter>(
        call.write(key)?,
        &Options::default(),
        Items::Args(items),
        AddMode::default(),
    )?;
    Ok(Reply::Answers(new, refusal))
}

fn insert<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, words @ ..] = call.args() else { return Err(Error::Arity) };
    let (options, items) = write::insert_arguments::<Options>(words, *call.server())?;
    let (new, refusal) =
        write::add::<BloomFilter>(call.write(key)?, &options, Items::Args(items), AddMode::default())?;
    Ok(Reply::Answers(new, refusal))
}
