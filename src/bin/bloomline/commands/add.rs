//! `bloomline add`.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::args::Target;
use crate::input::Input;
use crate::input::batch::Batch;
use crate::local;
use crate::report::{self, counted};
use crate::server::staging::Staging;
use crate::server::{self, Link, RemoteSet, facts};
use crate::set::{self, Action, Facts, Kind, Set, Shape};

const PIPE_CAPACITY: u64 = 1_000_000;
const LEAST_CAPACITY: u64 = 100;

/// Where the set is kept, with the number of shards that it has on a server.
enum Home<'a> {
    File(&'a Path),
    Server(Box<Link>, Option<u32>),
}

enum Plan<'a> {
    Existing(Box<dyn Set>),
    /// With the items that it is for, and why so many.
    New(Home<'a>, Shape, u64, String),
}

pub fn run(url: &str, target: &Target, input: &Input, replace: bool) -> Result<()> {
    let _lock = target.file.as_deref().map(super::lock).transpose()?;
    let plan = plan(url, target, input, replace)?;
    let shards = match &plan {
        Plan::Existing(set) => set.shards(),
        Plan::New(_, shape, ..) => shape.shards,
    };
    // A pipe is read only once, so a set is created only when its first batch has proved readable.
    let mut batches = input.batches("Adding", Batch::new(shards, false));
    let first = batches.next().transpose()?;
    let (mut set, mut new, mut repeats) = (batches.quietly(|| open(plan, &target.name, replace))?, 0, 0);
    for batch in first.map(Ok).into_iter().chain(&mut batches) {
        for (shard, items) in batch?.parts() {
            if set.kind() == Kind::Deletable {
                let (present, mut seen) =
                    (set.apply(Action::Check, shard, items)?, HashSet::with_capacity(items.len()));
                repeats += items
                    .iter()
                    .zip(present)
                    .filter(|&(item, present)| !seen.insert(item) || present)
                    .count();
            }
            new += set.apply(Action::Add, shard, items)?.count_ones();
        }
    }
    let totals = batches.totals();
    // A download that failed would otherwise empty the set.
    ensure!(totals.items > 0 || !replace, "there are no items, so {} is left as it was", target.name);
    set.finish()?;
    let outcome = match (set.kind(), repeats) {
        (Kind::Deletable, 0) => "all of them new".into(),
        (Kind::Deletable, _) => {
            format!(
                "{repeats} of them probably in the set already (each repeat is counted, and takes one more removal)"
            )
        }
        _ => format!("{new} of them new"),
    };
    report::say(format_args!("{}, {outcome}{}", counted(totals.items, "item"), totals.remark()));
    Ok(())
}

/// Looks at the set and the files, and writes nothing.
fn plan<'a>(url: &str, target: &'a Target, input: &Input, replace: bool) -> Result<Plan<'a>> {
    let existing = |mut set: Box<dyn Set>| {
        target.check(&mut *set)?;
        input.count().map(|_| Plan::Existing(set))
    };
    let (home, old) = match &target.file {
        Some(path) if path.exists() && !replace => return existing(local::open(path)?),
        Some(path) => {
            (Home::File(path), local::open(path).ok().map(|set| (Some(set.facts()[0]), set.shards())))
        }
        None => {
            let mut link = Link::connect(url)?;
            let found = server::find(&mut link, &target.name, target.shards)?;
            let keys = found.map_or(Vec::new(), |shards| set::keys(&target.name, shards));
            if found.is_some() && !replace {
                return existing(Box::new(RemoteSet::open(Staging::new(link), keys)?));
            }
            // A set that has lost a shard can be rebuilt too.
            let first = keys.iter().find_map(|key| facts::of(&mut link, key).ok());
            (Home::Server(Box::new(link), found), found.map(|shards| (first, shards)))
        }
    };
    let (items, why) = match (target.capacity, input.count()?) {
        (Some(items), _) => (items, String::new()),
        (None, Some(counted)) if counted + counted / 5 < LEAST_CAPACITY => (LEAST_CAPACITY, String::new()),
        (None, Some(counted)) => {
            (counted + counted.div_ceil(5), format!(" (a fifth more than the {counted} given)"))
        }
        (None, None) => (PIPE_CAPACITY, " (a pipe cannot be counted; see --capacity)".into()),
    };
    let (first, shards) = old.unzip();
    Ok(Plan::New(home, Shape::new(target, items, first.flatten(), shards), items, why))
}

fn open(plan: Plan, name: &str, replace: bool) -> Result<Box<dyn Set>> {
    let (home, shape, items, why) = match plan {
        Plan::Existing(set) => return Ok(set),
        Plan::New(home, shape, items, why) => (home, shape, items, why),
    };
    let set = match home {
        Home::File(path) => local::create(path, shape)?,
        Home::Server(link, old) => Box::new(RemoteSet::create(*link, name, shape, old, replace)?),
    };
    let (Facts { kind, error, .. }, verb) = (set.facts()[0], if replace { "rebuilding" } else { "created" });
    let shards = if shape.shards > 1 { format!(", in {} shards", shape.shards) } else { String::new() };
    report::say(format_args!(
        "{verb} {name} for {items} items{why}: {kind}, error rate {}{shards}",
        report::rate(error)
    ));
    Ok(set)
}
