//! BF.EXISTS and BF.MEXISTS.

use crate::base::error::{Error, Result};
use crate::commands::syntax::{ITEM, KEY, non_empty};
use crate::host::{Access, Arg, Call, Command, Reply};
use crate::sketch::filter::Filter;
use crate::sketch::filter::batch::Answers;
use crate::sketch::filter::bf::BloomFilter;

pub(super) fn commands() -> Vec<Command> {
    vec![
        Command::new("bf.exists", Access::Read, exists)
            .takes([KEY, ITEM])
            .fast()
            .about(c"Tells whether an item may have been added.", c"O(layers)"),
        Command::new("bf.mexists", Access::Read, mexists)
            .takes([KEY, ITEM.repeated()])
            .fast()
            .about(c"Tells whether each item may have been added.", c"O(items * layers)"),
    ]
}

#[inline(always)]
fn exists<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, item] = call.args() else { return Err(Error::Arity) };
    let item = item.bytes();
    call.read_for(key, item, |filter: Option<&BloomFilter>| {
        Reply::Bool(filter.is_some_and(|filter| filter.contains_one(item, call.server())))
    })
}

fn mexists<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, items @ ..] = call.args() else { return Err(Error::Arity) };
    let items = non_empty(items)?;
    let mut found = Answers::with_capacity(items.len());
    call.read_with(key, |filter: Option<&BloomFilter>| match filter {
        Some(filter) => filter.contains(items.iter().map(Arg::bytes), &mut found, call.server()),
        None => found.resize(items.len(), false),
    })?;
    Ok(Reply::Answers(found, None))
}
