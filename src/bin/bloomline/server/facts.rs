//! Asking the server about one filter.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use bloomline::sketch::filter::TABLE_GROWTH;
use redis::{Cmd, FromRedisValue, InfoDict, Value, cmd};

use super::{Link, Refusal};
use crate::set::{Facts, Kind};

/// What TYPE calls filters, with the family of their commands.
pub const TYPES: [(&str, &str); 4] =
    [("bloomline", "BF"), ("MBbloom--", "BF"), ("bloomlnCF", "CF"), ("MBbloomCF", "CF")];

pub fn command(family: &str, key: impl redis::ToRedisArgs) -> Cmd {
    cmd(&format!("{family}.INFO")).arg(key).arg("ALL").clone()
}

pub fn parse(family: &str, reply: Value) -> Result<Facts> {
    let fields = HashMap::<String, Value>::from_redis_value(reply)?;
    fn field<T: FromRedisValue>(fields: &HashMap<String, Value>, name: &str) -> Result<T> {
        Ok(T::from_redis_value_ref(fields.get(name).unwrap_or(&Value::Nil))?)
    }
    let window = field::<Option<u32>>(&fields, "Window")?.and_then(std::num::NonZeroU32::new);
    Ok(Facts {
        kind: match field(&fields, "Distinct")? {
            Some(1) => Kind::Distinct,
            _ if family == "CF" => Kind::Deletable,
            _ => window.map_or(Kind::Plain, Kind::Window),
        },
        expansion: field::<Option<_>>(&fields, "Expansion rate")?.unwrap_or(0),
        buckets: field::<Option<_>>(&fields, "Bucket size")?.zip(field(&fields, "Max iterations")?),
        seed: field(&fields, "Seed")?,
        error: field(&fields, "Error rate")?,
        current_error: field(&fields, "Current error rate")?,
        items: field(&fields, "Number of items inserted")?,
        capacity: field(&fields, "Capacity")?,
        layers: field(&fields, "Number of filters")?,
        bytes: field(&fields, "Size")?,
    })
}

/// The family of the filter at a key, or `None` if there is no such key.
pub fn family(link: &mut Link, key: &str) -> Result<Option<&'static str>> {
    let name: String = link.read(key, cmd("TYPE").arg(key))?;
    match TYPES.iter().find(|(known, _)| *known == name) {
        None if name != "none" => bail!("{key} is a {name}, not a filter"),
        found => Ok(found.map(|(_, family)| *family)),
    }
}

pub fn of(link: &mut Link, key: &str) -> Result<Facts> {
    let family = family(link, key)?.with_context(|| format!("the key {key} is missing"))?;
    parse(family, link.read(key, &command(family, key)).with_context(|| key.to_owned())?)
}

/// Whether the key's server is still giving new layers their memory. One that does not tell is taken not to be.
pub fn is_populating(link: &mut Link, key: &str) -> Result<bool> {
    match link.read::<InfoDict>(key, cmd("INFO").arg("bf")) {
        Err(error) if Refusal::of(&error) == Some(Refusal::NoPermission) => Ok(false),
        info => Ok(info?.get::<u64>("bf_bytes_to_populate").is_some_and(|bytes| bytes > 0)),
    }
}

/// The capacity that a filter was created with. RedisBloom's cuckoo filter keeps only a rounded one.
pub fn reserved(link: &mut Link, key: &str, facts: &Facts) -> Result<Option<u64>> {
    if facts.kind.can_delete() {
        let first_layers = (0..facts.layers as u32).map(|depth| TABLE_GROWTH.saturating_pow(depth));
        return Ok(facts.seed.map(|_| facts.capacity / first_layers.sum::<u64>()));
    }
    if facts.kind != Kind::Plain {
        return Ok((facts.layers == 1).then_some(facts.capacity));
    }
    let layers: Vec<String> = link.read(key, cmd("BF.DEBUG").arg(key))?;
    Ok(layers
        .get(1)
        .and_then(|first| first.split(' ').find_map(|field| field.strip_prefix("capacity:")?.parse().ok())))
}
