//! BF.ADVANCE: moving a filter that depends on the clock on, without adding to it.

use super::options::TIME;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::commands::filter::family::ADVANCE_EVENT;
use crate::commands::syntax::KEY;
use crate::host::Piece::Words;
use crate::host::{Access, Call, Change, Command, Replicate, Reply, Slot};
use crate::sketch::filter::bf::BloomFilter;
use crate::sketch::filter::{Filter, params};

pub(super) fn commands() -> Vec<Command> {
    vec![Command::new("bf.advance", Access::Shrink, advance).takes([KEY, TIME]).about(
        c"Frees what has aged out of a window. Primaries send it to replicas and the AOF.",
        c"O(bytes freed)",
    )]
}

fn advance<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, time] = call.args() else { return Err(Error::Arity) };
    let time = params::parse_time(time.bytes())?;
    // A client cannot make items expire early.
    let time = if call.server().is_replay() { time } else { time.min(call.server().now()) };
    advance_to(call.write_untouched(key)?, time)
}

pub(super) fn on_wake<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let now = call.server().now();
    advance_to(call.write_untouched(key)?, now)
}

fn advance_to(mut slot: Slot<BloomFilter>, time: u64) -> Result<Reply<'static>> {
    let (server, name) = (slot.server(), slot.name());
    let filter = slot.value()?.ok_or(Error::NotFound)?;
    if filter.clock().is_some() {
        server.check_clock()?;
    }
    if filter.advance(time) {
        slot.commit(Change::new(
            Replicate::Command(c"BF.ADVANCE", &[name, Words(&time.to_string())]),
            &[ADVANCE_EVENT],
        ));
    }
    Ok(Reply::Ok)
}
