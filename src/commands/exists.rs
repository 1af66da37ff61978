//! BF.EXISTS and BF.MEXISTS.

use crate::error::{Error, Result};
use crate::filter::Answers;
use crate::host::{Arg, Call, Reply};

/// `BF.EXISTS key item`
pub fn exists<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, item] = call.args() else { return Err(Error::Arity) };
    Ok(Reply::Bool(look_up(call, key, std::slice::from_ref(item))?[0]))
}

/// `BF.MEXISTS key item [item ...]`
pub fn mexists<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, items @ ..] = call.args() else { return Err(Error::Arity) };
    Ok(Reply::Answers(look_up(call, key, items)?, None))
}

#[inline(always)]
fn look_up(call: &Call, key: &Arg, items: &[Arg]) -> Result<Answers> {
    if items.is_empty() {
        return Err(Error::Arity);
    }
    let mut found = Answers::with_capacity(items.len());
    match call.read(key)? {
        Some(filter) => filter.contains(items.iter().map(Arg::bytes), &mut found, call.server()),
        None => found.resize(items.len(), false),
    }
    Ok(found)
}
