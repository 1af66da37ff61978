//! CLEAR.

use super::family::FilterFamily;
use super::{clock, reserve};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::commands::syntax::KEY;
use crate::host::log;
use crate::host::{Access, Call, Change, Command, Replicate, Reply, WriteEnv, records};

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
    let env = WriteEnv::new(slot.server(), None).without_memory_guard();
    let filter = slot.value()?.ok_or(Error::NotFound)?;
    records::spoil(env.server(), key);
    if let Some(seconds) = clock::seconds_ahead(filter, &env).filter(|_| env.check_clock().is_ok())
        && let Some(restarted) = filter.restarted(&env)?
    {
        log::notice(format_args!("the window {key} was {seconds} seconds ahead of the clock, and is reset"));
        slot.store(restarted);
        reserve::commit_empty(slot, F::EVENTS.clear);
    } else if filter.clear() {
        slot.spoil_dumps();
        slot.commit(Change::new(Replicate::Verbatim, &[F::EVENTS.clear]));
    }
    Ok(Reply::Ok)
}
