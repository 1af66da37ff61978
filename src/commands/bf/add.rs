//! BF.ADD, BF.MADD and BF.INSERT.

use super::options::{ADDING, Options};
use crate::base::error::{Error, Result};
use crate::commands::filter::items::Items;
use crate::commands::filter::write;
use crate::commands::syntax::{self, ITEM, ITEMS, KEY, non_empty};
use crate::host::{Access, Arg, Call, Command, Reply};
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
    write::add_one::<BloomFilter>(call.write_for(key, item.bytes())?, item, AddMode::default())
        .map(Reply::Bool)
}

fn madd<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, items @ ..] = call.args() else { return Err(Error::Arity) };
    add_each(call, key, &Options::default(), non_empty(items)?)
}

fn insert<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, words @ ..] = call.args() else { return Err(Error::Arity) };
    let (options, items) = write::insert_arguments::<Options>(words, *call.server())?;
    add_each(call, key, &options, items)
}

fn add_each(call: &mut Call, key: &Arg, options: &Options, items: &[Arg]) -> Result<Reply<'static>> {
    let (new, refusal) =
        write::add::<BloomFilter>(call.write(key)?, options, Items::Args(items), AddMode::default())?;
    Ok(Reply::Answers(new, refusal))
}
