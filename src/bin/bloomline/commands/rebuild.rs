//! `bloomline rebuild`, and `bloomline add --replace`.

use std::path::Path;

use anyhow::{Error, Result, ensure};

use super::add;
use super::export::Export;
use super::load::Loader;
use crate::args::{Shards, Target};
use crate::input::Totals;
use crate::input::batch::{Batch, Lines};
use crate::server::rebuild::{InDoubt, Rebuild};
use crate::server::{self, Link, RemoteSet, create, spread};
use crate::set::{self, Set};
use crate::shape::{OldSet, Shape};
use crate::{interrupt, local, report};

/// How often a command is run, if the records of the writes keep getting lost.
const MOST_TRIES: usize = 5;

pub fn run(url: &str, target: &Target, export: &Export, force: bool) -> Result<()> {
    if let Some(path) = &target.file {
        return rebuild_file(path, target, export, force)
            .map_err(|error| with_standing(error, &target.name, 0, 1));
    }
    let mut link = Link::connect(url)?;
    let old = server::find_old(&mut link, &target.name, target.shards(), force)?;
    let (mut shards, mut swapped) = (old.next_shards(target)?, 0);
    for tries in 1.. {
        let mut rebuild = Rebuild::new(&link, &target.name, old.next_kind(target).family())?;
        let Err(error) = try_once(&mut rebuild, link.another(), (target, export), &old, &mut shards) else {
            break;
        };
        swapped = swapped.max(rebuild.swapped);
        // Files were exported before the lost writes were made, so only a command can start over.
        if tries == MOST_TRIES || matches!(export, Export::Files(_)) || !rebuild.has_lost_a_record() {
            return Err(with_standing(error, &target.name, swapped, shards.unwrap_or(1)));
        }
        report::say(format_args!("starting over: {error:#}"));
    }
    Ok(())
}

/// Adds to a rebuild's error where the set stands.
pub fn with_standing(error: Error, name: &str, swapped: usize, shards: u32) -> Error {
    let standing = match swapped {
        0 if error.is::<InDoubt>() => return error,
        0 => format!("{name} is left as it was"),
        _ if swapped == shards as usize => {
            format!("{name} was swapped in, but may lack some writes, so run this again")
        }
        _ => format!(
            "the first {swapped} of the {shards} shards of {name} are new, and the others are as they were; each is whole, \
             and another run replaces them all"
        ),
    };
    error.context(standing)
}

/// `shards` is `None` until a number has been chosen for the cluster.
fn try_once(
    rebuild: &mut Rebuild,
    mut link: Link,
    (target, export): (&Target, &Export),
    old: &OldSet,
    shards: &mut Option<u32>,
) -> Result<()> {
    old.shards.iter().chain(&*shards).try_for_each(|&shards| rebuild.record(shards))?;
    rebuild.wait(export.settle())?;
    let (mut input, mut command) = export.start()?;
    // What comes through a pipe is being exported now, and may or may not have the writes that are recorded.
    let has_doubts = old.next_kind(target).counts_repeats() && input.has_pipe();
    if has_doubts || target.capacity.is_none() {
        input = input.spool(|| rebuild.check())?;
        command.finish(|| rebuild.check())?;
    }
    if has_doubts {
        rebuild.wait(export.settle())?;
        rebuild.mark()?;
    }
    let count = input.count()?;
    count.map(|count| old.check_items(count)).transpose()?;

    let mut shape = Shape::new(target, count, old)?;
    shape.shards = shards.unwrap_or(shape.shards);
    if shards.is_none() || *shards != old.shards {
        spread::fit(&mut link, &target.name, &mut shape, shards.is_none())?;
    }
    rebuild.record(*shards.insert(shape.shards))?;
    let (reserve, keys) = (format!("{}.RESERVE", shape.kind.family()), set::keys(&target.name, shape.shards));
    let temporaries = keys.iter().map(|key| rebuild.create(key, &reserve, create::arguments(&shape)));
    let mut new = RemoteSet::open(link, temporaries.collect::<Result<_>>()?)?;
    shape.announce("rebuilding", &target.name, new.facts()[0]);

    let (mut loader, mut totals) = (Loader::new(&new), Totals::default());
    rebuild.load(&mut new, |rebuild, new, doubts| {
        let mut batches = input.batches("Adding", Batch::new(shape.shards, false));
        for batch in &mut batches {
            let batch = rebuild.check().and(batch)?;
            if doubts.are_none() {
                loader.add_batch(new, &batch)?;
                continue;
            }
            for (shard, items) in batch.parts() {
                let certain: Lines = items.iter().filter(|item| doubts.admit(item)).collect();
                (certain.len() > 0).then(|| loader.add(new, shard, &certain)).transpose()?;
            }
        }
        totals = batches.totals();
        Ok(())
    })?;
    command.finish(|| rebuild.check())?;
    old.check_items(totals.items)?;
    loader.finish(&target.name, &mut new)?;
    rebuild.swap(&mut new)?;
    loader.report(&totals);
    Ok(())
}

fn rebuild_file(path: &Path, target: &Target, export: &Export, force: bool) -> Result<()> {
    ensure!(target.shards != Some(Shards::Auto), super::AUTO_NEEDS_A_SERVER);
    let facts = match path.exists().then(|| local::open(path)) {
        Some(Err(error)) if !force => {
            return Err(
                error.context("its kind and shards cannot be read; give --force with the new set's options")
            );
        }
        old => old.and_then(Result::ok).map_or(Vec::new(), |set| set.facts().to_vec()),
    };
    let old = OldSet { shards: (!facts.is_empty()).then_some(facts.len() as u32), facts, force };
    let (input, mut command) = export.start()?;
    let input = input.spool(interrupt::check)?;
    command.finish(interrupt::check)?;
    let count = input.count()?;
    old.check_items(count.unwrap_or(0))?;
    let shape = Shape::new(target, count, &old)?;
    add::add(target, &input, shape.shards, || {
        local::create(path, &shape).inspect(|set| shape.announce("rebuilding", &target.name, set.facts()[0]))
    })
}
