//! The commands that create a set's filters.

use anyhow::Result;
use redis::{Cmd, cmd};

use super::{Link, Refusal, RemoteSet};
use crate::set::{self, Kind};
use crate::shape::Shape;

/// The arguments of RESERVE after its key, or of PLAN.
pub fn arguments(shape: &Shape) -> Vec<Vec<u8>> {
    let (&Shape { kind, error, expansion, buckets, .. }, mut words) = (shape, Cmd::new());
    if kind.can_delete() {
        // A filter must have at least two buckets.
        let buckets = buckets.filter(|&(size, _)| 2 * u64::from(size) <= shape.capacity());
        words.arg(shape.capacity()).arg(error.map(|rate| ("ERROR", rate)));
        words.arg(buckets.map(|(size, iterations)| ("BUCKETSIZE", size, "MAXITERATIONS", iterations)));
        words.arg((kind == Kind::Distinct).then_some("DISTINCT"));
    } else {
        words.arg(error).arg(shape.capacity()).arg(kind.window().map(|seconds| ("WINDOW", seconds.get())));
    }
    match expansion {
        Some(0) if !kind.can_delete() => words.arg("NONSCALING"),
        _ => words.arg(expansion.map(|factor| ("EXPANSION", factor))),
    };
    words
        .args_iter()
        .filter_map(|word| if let redis::Arg::Simple(word) = word { Some(word.into()) } else { None })
        .collect()
}

/// Creates a set at its own keys. If one of them is refused, none is left.
pub fn create(mut link: Link, name: &str, shape: &Shape) -> Result<RemoteSet> {
    let (keys, command) = (set::keys(name, shape.shards), format!("{}.RESERVE", shape.kind.family()));
    for (made, key) in keys.iter().enumerate() {
        match link.write::<()>(key, cmd(&command).arg(key).arg(arguments(shape))) {
            // `Exists`: the reply to an earlier try was lost, or another loader was quicker.
            Err(error) if Refusal::of(&error) != Some(Refusal::Exists) => {
                keys[..made].iter().try_for_each(|key| link.write(key, cmd("UNLINK").arg(key)))?;
                return Err(error.context(format!("creating {key}")));
            }
            _ => {}
        }
    }
    RemoteSet::open(link, keys)
}
