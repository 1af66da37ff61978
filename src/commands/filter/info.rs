//! INFO: a filter's parameters and figures, all together or one by one.

use super::family::{Field, FilterFamily};
use crate::base::error::{Error, Result};
use crate::commands::syntax::KEY;
use crate::host::{Access, Call, Command, Part, PartKind, Reply};

const ALL: Part = Part::word(c"ALL");

pub(super) fn commands<F: FilterFamily>() -> Vec<Command> {
    let selectors = F::FIELDS.iter().map(|field| Part::word(field.0)).chain([ALL]).collect();
    let selector = Part::new(c"selector", PartKind::OneOf(Vec::leak(selectors))).optional();
    vec![
        Command::new(format!("{}.info", F::PREFIX), Access::Read, info::<F>)
            .dont_cache()
            .takes([KEY, selector])
            .fast()
            .about(c"Returns a filter's parameters and figures.", c"O(layers)"),
    ]
}

fn info<'c, F: FilterFamily>(call: &'c mut Call) -> Result<Reply<'c>> {
    let (key, selector) = match call.args() {
        [key] => (key, None),
        [key, selector] => (key, Some(selector.bytes())),
        _ => return Err(Error::Arity),
    };
    let (server, filter) = (*call.server(), call.read::<F>(key)?.ok_or(Error::NotFound)?);
    let read = |&(_, name, value): &Field<F>| (name, value(filter, &server));
    Ok(match selector {
        None => Reply::Map(F::FIELDS[..F::PLAIN_FIELDS].iter().map(read).collect()),
        Some(word) if ALL.matches(word) => Reply::Map(F::FIELDS.iter().map(read).collect()),
        Some(word) => {
            let (name, value) = F::FIELDS
                .iter()
                .find(|field| word.eq_ignore_ascii_case(field.0.to_bytes()))
                .map(read)
                .ok_or(Error::UnknownSelector)?;
            Reply::Field(name, value.into())
        }
    })
}
