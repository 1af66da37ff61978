//! CF.COUNT, CF.DEBUG, and the fields of CF.INFO.

use crate::base::error::{Error, Result};
use crate::commands::filter::family::Field;
use crate::commands::syntax::{ITEM, KEY};
use crate::host::{Access, Call, Command, Reply};
use crate::sketch::filter::Filter;
use crate::sketch::filter::cf::DeletableFilter;
use crate::sketch::filter::cf_params::{CfCounts, CfParams};
use crate::sketch::stored::Stored;

pub(super) fn commands() -> Vec<Command> {
    vec![
        Command::new("cf.count", Access::Read, count)
            .takes([KEY, ITEM])
            .fast()
            .about(c"Tells how many copies of an item the filter may hold.", c"O(layers)"),
        Command::new("cf.debug", Access::Read, debug)
            .dont_cache()
            .takes([KEY])
            .fast()
            .about(c"Describes a filter in one line.", c"O(layers)"),
    ]
}

pub(super) const FIELDS: [Field<DeletableFilter>; 14] = [
    (c"SIZE", c"Size", |filter, _| Reply::Integer(filter.size())),
    (c"BUCKETS", c"Number of buckets", |filter, _| Reply::Integer(filter.params().buckets())),
    (c"FILTERS", c"Number of filters", |filter, _| Reply::Integer(filter.counts().layers as u64)),
    (c"ITEMS", c"Number of items inserted", |filter, _| Reply::Integer(filter.counts().items)),
    (c"DELETES", c"Number of items deleted", |filter, _| Reply::Integer(filter.counts().deletes)),
    (c"BUCKETSIZE", c"Bucket size", |filter, _| Reply::Integer(filter.params().bucket_size.into())),
    (c"EXPANSION", c"Expansion rate", |filter, _| Reply::Integer(filter.params().expansion.into())),
    (c"MAXITERATIONS", c"Max iterations", |filter, _| Reply::Integer(filter.params().max_iterations.into())),
    (c"CAPACITY", c"Capacity", |filter, _| Reply::Integer(filter.counts().capacity)),
    (c"ERROR", c"Error rate", |filter, _| Reply::Double(filter.params().error)),
    (c"CURRENTERROR", c"Current error rate", |filter, _| Reply::Double(filter.counts().current_error)),
    (c"SEED", c"Seed", |filter, _| filter.params().seed.map_or(Reply::Null, Reply::Integer)),
    (c"FORMAT", c"Format", |filter, _| Reply::Bytes(filter.format().name().as_bytes().into())),
    (c"DISTINCT", c"Distinct", |filter, _| Reply::Integer(filter.is_distinct().into())),
];

fn count<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, item] = call.args() else { return Err(Error::Arity) };
    Ok(Reply::Integer(call.read::<DeletableFilter>(key)?.map_or(0, |filter| filter.count(item.bytes()))))
}

fn debug<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let filter = call.read::<DeletableFilter>(key)?.ok_or(Error::NotFound)?;
    let (params, CfCounts { items, deletes, layers, .. }) = (filter.params(), filter.counts());
    let CfParams { bucket_size, max_iterations, expansion, .. } = params;
    let line = format!(
        "bktsize:{bucket_size} buckets:{} items:{items} deletes:{deletes} filters:{layers} \
         max_iterations:{max_iterations} expansion:{expansion}",
        params.buckets()
    );
    Ok(Reply::Bytes(line.into_bytes().into()))
}
