//! RECORD, with which a rebuild follows the writes to a key, and the noting of those writes.

use std::iter::repeat;

use super::family::FilterFamily;
use super::items::Items;
use crate::base::error::{Error, Result};
use crate::base::parse;
use crate::base::record::Op;
use crate::commands::syntax::KEY;
use crate::host::{Access, Arg, Call, Command, Part, PartKind, Reply, Server, records};
use crate::sketch::filter::Filter;
use crate::sketch::filter::batch::AddMode;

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

/// Whether a write failed because its filter is lost. It is recorded all the same, since a rebuild is what mends that.
fn is_lost(error: &Error) -> bool {
    error.is_missing_key() || matches!(error, Error::HalfLoaded { .. })
}

/// Notes an add in its key's record. `outcome` has an answer for each item that was dealt with.
#[cold]
pub fn note_add(server: Server, key: &Arg, items: Items, mode: AddMode, outcome: Result<&[bool], &Error>) {
    match outcome {
        Ok(answers) => {
            let ops = (0..).map(|at| if answers.get(at) == Some(&true) { Op::Add } else { Op::AddIfAbsent });
            records::append(server, key, ops.zip(items.iter()), false);
        }
        Err(error) if is_lost(error) => {
            let op = if mode.only_absent { Op::AddIfAbsent } else { Op::Add };
            records::append(server, key, repeat(op).zip(items.iter()), true);
        }
        Err(_) => {}
    }
}

/// Notes a deletion in its key's record. `outcome` is the filter after it.
#[cold]
pub fn note_deletion(server: Server, key: &Arg, items: Items, outcome: Result<Option<&impl Filter>, &Error>) {
    if outcome.is_err_and(|error| !is_lost(error)) {
        return;
    }
    let stays = |item| matches!(outcome, Ok(Some(filter)) if filter.contains_one(item, &server));
    let writes =
        items.iter().map(|item| (if stays(item) { Op::DeleteOneOfSeveral } else { Op::Delete }, item));
    records::append(server, key, writes, outcome.is_err());
}
