//! EXISTS and MEXISTS.

use super::family::FilterFamily;
use crate::base::error::{Error, Result};
use crate::commands::syntax::{ITEM, KEY, non_empty};
use crate::host::{Access, Arg, Call, Command, Reply};
use crate::sketch::filter::batch::Answers;

pub(super) fn commands<F: FilterFamily>() -> Vec<Command> {
    vec![
        Command::new(format!("{}.exists", F::PREFIX), Access::Read, exists::<F>)
            .takes([KEY, ITEM])
            .fast()
            .about(c"Tells whether an item may have been added.", c"O(layers)"),
        Command::new(format!("{}.mexists", F::PREFIX), Access::Read, mexists::<F>)
            .takes([KEY, ITEM.repeated()])
            .fast()
            .about(c"Tells whether each item may have been added.", c"O(items * layers)"),
    ]
}

#[inline(always)]
fn exists<'c, F: FilterFamily>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, item] = call.args() else { return Err(Error::Arity) };
    let (item, server) = (item.bytes(), *call.server());
    call.read_for(key, item, |filter: Option<&F>| {
        Reply::Bool(filter.is_some_and(|filter| filter.contains_one(item, &server)))
    })
}

fn mexists<'c, F: FilterFamily>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, items @ ..] = call.args() else { return Err(Error::Arity) };
    let (items, server) = (non_empty(items)?, *call.server());
    let mut found = Answers::with_capacity(items.len());
    call.read_with(key, |filter: Option<&F>| match filter {
        Some(filter) => filter.contains(items.iter().map(Arg::bytes), &mut found, &server),
        None => found.resize(items.len(), false),
    })?;
    Ok(Reply::Answers(found, None))
}
