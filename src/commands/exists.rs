//! BF.EXISTS and BF.MEXISTS.

use super::some;
use crate::error::{Error, Result};
use crate::filter::{Answers, anticipate};
use crate::host::{Arg, Call, Reply};

/// `BF.EXISTS key item`
#[inline(always)]
pub fn exists<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, item] = call.args() else { return Err(Error::Arity) };
    let item = item.bytes();
    anticipate(item);
    call.read_with(key, |filter| {
        Reply::Bool(filter.is_some_and(|filter| filter.contains_one(item, call.server())))
    })
}

/// `BF.MEXISTS key item [item ...]`
pub fn mexists<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, items @ ..] = call.args() else { return Err(Error::Arity) };
    let items = some(items)?;
    let mut found = Answers::with_capacity(items.len());
    call.read_with(key, |filter| match filter {
        Some(filter) => filter.contains(items.iter().map(Arg::bytes), &mut found, call.server()),
        None => found.resize(items.len(), false),
    })?;
    Ok(Reply::Answers(found, None))
}
