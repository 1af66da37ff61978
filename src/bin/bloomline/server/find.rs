//! Finding a set on a server by its name, when its number of shards is not known.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::{Link, Refusal};
use crate::set;

/// A set of more shards is found only if their number is given.
const MOST_FOUND_SHARDS: u32 = 1024;

/// The number of shards of the set with this name, if there is one.
pub fn find(link: &mut Link, name: &str, wanted: Option<u32>) -> Result<Option<u32>> {
    // Two shards of each number are tried, in case one has been lost.
    let numbers = (2..=MOST_FOUND_SHARDS).chain(wanted.filter(|&shards| shards > MOST_FOUND_SHARDS));
    let probes =
        numbers.flat_map(|shards| [0, 1].map(|index| (shards, format!("{name}:{index}-of-{shards}"))));
    let (numbers, keys): (Vec<_>, Vec<_>) = [(1, name.to_owned())].into_iter().chain(probes).unzip();
    let exist = match link.exist(&keys) {
        // An ACL may allow just the set's own keys.
        Err(error) if Refusal::of(&error) == Some(Refusal::NoPermission) => {
            let shards = wanted.unwrap_or(1);
            let exists = link.exist(&set::keys(name, shards))?.contains(&true);
            ensure!(
                exists || wanted.is_some(),
                "this user may not look for the shards of {name}; give --shards, or --shards 1"
            );
            return Ok(exists.then_some(shards));
        }
        exist => exist?,
    };
    let found: BTreeSet<_> =
        numbers.into_iter().zip(exist).filter_map(|(shards, exists)| exists.then_some(shards)).collect();
    if wanted.is_some_and(|shards| found.contains(&shards)) {
        return Ok(wanted);
    }
    ensure!(
        found.len() <= 1,
        "there are several sets named {name}, with {found:?} shards; choose one with --shards"
    );
    Ok(found.first().copied())
}
