//! RECORD, with which a rebuild follows the writes to a key, and the noting of those writes.

use super::family::FilterFamily;
use super::items::Items;
use crate::base::error::{Error, Result};
use crate::base::parse;
use crate::base::record::Op;
use crate::commands::syntax::KEY;
use crate::host::{Access, Arg, Call, Command, Part, PartKind, Reply, Server, records};

const START: Part = Part::word(c"START");
const READ: Part = Part::new(c"cursor", PartKind::Integer).after(c"READ");
const STOP: Part = Part::word(c"STOP");

pub(super) fn commands<F: FilterFamily>() -> Vec<Command> {
    let step = Part::new(c"step", PartKind::OneOf(&[START, READ, STOP]));
    // It counts as a write, so that only a primary takes it.
    vec![
        Command::new(format!("{}.record", F::PREFIX), Access::Shrink, record)
            .shows_data()
            .since(c"0.3.0")
            .takes([KEY, Part::new(c"token", PartKind::String), step])
            .about(c"Records the items that are written to a key, for a rebuild.", c"O(1)"),
    ]
}

fn record<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let ([key, token, step, rest @ ..], server) = (call.args(), *call.server()) else {
        return Err(Error::Arity);
    };
    match (token.bytes(), step.bytes(), rest) {
        (token, step, []) if START.matches(step) => records::start(server, key, token)?,
        (token, step, []) if STOP.matches(step) => records::stop(server, key, token),
        (token, step, [cursor]) if READ.matches(step) => {
            let cursor =
                parse::natural(cursor.bytes()).ok_or(Error::Message("ERR the cursor must be a number"))?;
            let (next, left, page) = records::read(server, key, token, cursor)?;
            return Ok(Reply::Array(vec![
                Reply::Integer(next),
                Reply::Integer(left),
                Reply::Bytes(page.into()),
            ]));
        }
        _ => return Err(Error::UnknownArgument),
    }
    Ok(Reply::Ok)
}

/// Notes a write in its key's record. `outcome` has an answer for each item that was dealt with.
///
/// A write that found the filter lost or half-loaded is noted too, because the rebuild is what mends that.
#[cold]
pub fn note(server: Server, key: &Arg, op: Op, items: Items, outcome: Result<&[bool], &Error>) {
    match outcome {
        Ok(answers) => {
            let op_for = |&changed: &bool| if op == Op::Add && !changed { Op::AddIfAbsent } else { op };
            records::append(server, key, answers.iter().map(op_for).zip(items.iter()), false);
        }
        Err(error) if error.is_missing_key() || matches!(error, Error::HalfLoaded { .. }) => {
            records::append(server, key, items.iter().map(|item| (op, item)), true);
        }
        Err(_) => {}
    }
}
