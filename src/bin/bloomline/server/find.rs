//! Finding a set on a server by its name, when its number of shards is not known.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::{Link, Refusal, facts};
use crate::set;
use crate::shape::OldSet;

/// A set of more shards is found only if their number is given.
const MOST_FOUND_SHARDS: u32 = 1024;
/// A set of up to this many shards is found by any one of them, and a larger one by any of [`SPREAD_PROBES`].
const MOST_SEARCHED_SHARDS: u32 = 64;
const SPREAD_PROBES: u32 = 8;

/// The number of shards of the set with this name, if there is one.
pub fn find(link: &mut Link, name: &str, wanted: Option<u32>) -> Result<Option<u32>> {
    let numbers = || (1..=MOST_FOUND_SHARDS).chain(wanted.filter(|&shards| shards > MOST_FOUND_SHARDS));
    let first_two = numbers().flat_map(|shards| (0..shards.min(2)).map(move |index| (shards, index)));
    let mut found = match probe(link, name, first_two) {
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
        found => found?,
    };
    if found.is_empty() {
        // The first shards may have been lost.
        let others = numbers().flat_map(|shards| {
            let is_searched = shards <= MOST_SEARCHED_SHARDS || Some(shards) == wanted;
            let step = if is_searched { 1 } else { shards / SPREAD_PROBES };
            (2..shards).rev().step_by(step as usize).map(move |index| (shards, index))
        });
        found = probe(link, name, others)?;
    }
    if wanted.is_some_and(|shards| found.contains(&shards)) {
        return Ok(wanted);
    }
    ensure!(
        found.len() <= 1,
        "there are several sets named {name}, with {found:?} shards; choose one with --shards"
    );
    Ok(found.first().copied())
}

/// Each probe is a number of shards and an index. Returns the numbers for which a key exists.
fn probe(link: &mut Link, name: &str, probes: impl Iterator<Item = (u32, u32)>) -> Result<BTreeSet<u32>> {
    let (numbers, keys): (Vec<_>, Vec<_>) =
        probes.map(|(shards, index)| (shards, set::key(name, shards, index))).unzip();
    Ok(numbers
        .into_iter()
        .zip(link.exist(&keys)?)
        .filter_map(|(shards, exists)| exists.then_some(shards))
        .collect())
}

/// The set that a rebuild replaces. It may have lost shards, or be lost altogether.
pub fn find_old(link: &mut Link, name: &str, wanted: Option<u32>, force: bool) -> Result<OldSet> {
    let (shards, mut facts) = (find(link, name, wanted)?, Vec::new());
    for key in shards.map_or(Vec::new(), |shards| set::keys(name, shards)) {
        let Some(family) = facts::family(link, &key)? else { continue };
        match link.read(&key, &facts::command(family, &key)) {
            Err(error) if matches!(Refusal::of(&error), Some(Refusal::NotFound | Refusal::HalfLoaded)) => {}
            reply => facts.push(facts::parse(family, reply?)?),
        }
    }
    facts.sort_by_key(|facts| Reverse(facts.items));
    Ok(OldSet { shards, facts, force })
}
