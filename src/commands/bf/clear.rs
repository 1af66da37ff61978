//! BF.CLEAR.

use crate::base::error::{Error, Result};
use crate::commands::syntax::KEY;
use crate::host::{Access, Call, Change, Command, Replicate, Reply};
use crate::sketch::filter::Filter;
use crate::sketch::filter::bf::BloomFilter;

pub(super) fn commands() -> Vec<Command> {
    vec![
        Command::new("bf.clear", Access::Shrink, clear)
            .takes([KEY])
            .about(c"Empties a filter, keeping its parameters and expiry.", c"O(bytes of the filter)"),
    ]
}

fn clear<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let mut slot = call.write::<BloomFilter>(key)?;
    if slot.value()?.ok_or(Error::NotFound)?.clear() {
        slot.commit(Change::new(Replicate::Verbatim, &[c"bloom.clear"]));
    }
    Ok(Reply::Ok)
}
