//! BF.CARD, BF.INFO and BF.DEBUG.

use std::ffi::CStr;

use gpoint::GPoint;

use crate::error::{Error, Result};
use crate::filter::{Env, Filter, LayerFacts};
use crate::host::{Call, Part, Reply};
use crate::parse::is;

type Field = (&'static CStr, &'static CStr, fn(&Filter, &dyn Env) -> Reply<'static>);

/// Selector, name and value.
const FIELDS: [Field; 10] = [
    (c"CAPACITY", c"Capacity", |filter, env| Reply::Integer(filter.counts(env).capacity)),
    (c"SIZE", c"Size", |filter, _| Reply::Integer(filter.size())),
    (c"FILTERS", c"Number of filters", |filter, env| Reply::Integer(filter.counts(env).layers as u64)),
    (c"ITEMS", c"Number of items inserted", |filter, env| Reply::Integer(filter.counts(env).items)),
    (c"EXPANSION", c"Expansion rate", |filter, _| {
        optional(filter.params().scaling.then_some(filter.params().expansion))
    }),
    (c"ERROR", c"Error rate", |filter, _| Reply::Double(filter.params().error)),
    (c"CURRENTERROR", c"Current error rate", |filter, env| Reply::Double(filter.current_error(env))),
    (c"SEED", c"Seed", |filter, _| optional(filter.params().seed)),
    (c"WINDOW", c"Window", |filter, _| optional(filter.params().window.map(u32::from))),
    (c"FORMAT", c"Format", |filter, _| Reply::Bytes(filter.format().name().as_bytes().into())),
];

/// The selectors as COMMAND DOCS lists them.
pub(crate) const SELECTORS: [Part; FIELDS.len() + 1] = {
    let (mut parts, mut index) = ([Part::word(c"ALL"); _], 0);
    while index < FIELDS.len() {
        parts[index] = Part::word(FIELDS[index].0);
        index += 1;
    }
    parts
};

/// Plain BF.INFO has only RedisBloom's fields: go-redis and Redisson fail on any more.
const PLAIN_FIELDS: usize = 5;

fn optional(value: Option<impl Into<u64>>) -> Reply<'static> {
    value.map_or(Reply::Null, |value| Reply::Integer(value.into()))
}

/// `BF.CARD key`
pub fn card<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    Ok(Reply::Integer(call.read(key)?.map_or(0, |filter| filter.counts(call.server()).items)))
}

/// `BF.INFO key [selector | ALL]`
pub fn info<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let (key, selector) = match call.args() {
        [key] => (key, None),
        [key, selector] => (key, Some(selector.bytes())),
        _ => return Err(Error::Arity),
    };
    let filter = call.read(key)?.ok_or(Error::NotFound)?;
    let read = |&(_, name, value): &Field| (name, value(filter, call.server()));
    Ok(match selector {
        None => Reply::Map(FIELDS[..PLAIN_FIELDS].iter().map(read).collect()),
        Some(word) if is(word, "ALL") => Reply::Map(FIELDS.iter().map(read).collect()),
        Some(word) => {
            let (name, value) = FIELDS
                .iter()
                .find(|field| word.eq_ignore_ascii_case(field.0.to_bytes()))
                .map(read)
                .ok_or(Error::UnknownSelector)?;
            Reply::Field(name, value.into())
        }
    })
}

/// `BF.DEBUG key`
pub fn debug<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let filter = call.read(key)?.ok_or(Error::NotFound)?;
    let total = format!("size:{}", filter.counts(call.server()).items);
    let layers = filter.facts(call.server()).into_iter().map(|facts| {
        let LayerFacts { bytes, bits, hashes, hash_width, capacity, items, rate, .. } = facts;
        let rate = GPoint(rate);
        let layout = format!("bytes:{bytes} bits:{bits} hashes:{hashes} hashwidth:{hash_width}");
        format!("{layout} capacity:{capacity} size:{items} ratio:{rate}")
    });
    Ok(Reply::Array(
        std::iter::once(total).chain(layers).map(|line| Reply::Bytes(line.into_bytes().into())).collect(),
    ))
}
