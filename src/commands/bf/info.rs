//! BF.CARD, BF.DEBUG, and the fields of BF.INFO.

use gpoint::GPoint;

use crate::base::error::{Error, Result};
use crate::commands::filter::family::Field;
use crate::commands::syntax::KEY;
use crate::host::{Access, Call, Command, Reply};
use crate::sketch::filter::Filter;
use crate::sketch::filter::bf::BloomFilter;
use crate::sketch::filter::facts::LayerFacts;
use crate::sketch::stored::Stored;

pub(super) fn commands() -> Vec<Command> {
    vec![
        Command::new("bf.card", Access::Read, card)
            .takes([KEY])
            .fast()
            .about(c"Returns the number of distinct items added.", c"O(layers)"),
        Command::new("bf.debug", Access::Read, debug)
            .dont_cache()
            .takes([KEY])
            .fast()
            .about(c"Describes each layer of a filter.", c"O(layers)"),
    ]
}

pub(super) const FIELDS: [Field<BloomFilter>; 10] = [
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

fn optional(value: Option<impl Into<u64>>) -> Reply<'static> {
    value.map_or(Reply::Null, |value| Reply::Integer(value.into()))
}

fn card<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let server = *call.server();
    Ok(Reply::Integer(call.read::<BloomFilter>(key)?.map_or(0, |filter| filter.counts(&server).items)))
}

fn debug<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let (server, filter) = (*call.server(), call.read::<BloomFilter>(key)?.ok_or(Error::NotFound)?);
    let total = format!("size:{}", filter.counts(&server).items);
    let layers = filter.facts(&server).into_iter().map(|facts| {
        let LayerFacts { bytes, bits, hashes, hash_width, capacity, items, rate, .. } = facts;
        let rate = GPoint(rate);
        let layout = format!("bytes:{bytes} bits:{bits} hashes:{hashes} hashwidth:{hash_width}");
        format!("{layout} capacity:{capacity} size:{items} ratio:{rate}")
    });
    Ok(Reply::Array(
        std::iter::once(total).chain(layers).map(|line| Reply::Bytes(line.into_bytes().into())).collect(),
    ))
}
