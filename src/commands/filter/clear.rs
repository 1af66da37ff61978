//! CLEAR.

use super::family::FilterFamily;
use crate::base::error::{Error, Result};
use crate::commands::syntax::KEY;
use crate::host::{Access, Call, Change, Command, Replicate, Reply};

pub(super) fn commands<F: FilterFamily>() -> Vec<Command> {
    vec![
        Command::new(format!("{}.clear", F::PREFIX), Access::Shrink, clear::<F>)
            .takes([KEY])
            .about(c"Empties a filter, keeping its parameters and expiry.", c"O(bytes of the filter)"),
    ]
}

fn clear<'c, F: FilterFamily>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let mut slot = call.write::<F>(key)?;
    if slot.value()?.ok_or(Error::NotFound)?.clear() {
        slot.commit(Change::new(Replicate::Verbatim, &[F::EVENTS.clear]));
    }
    Ok(Reply::Ok)
}
