//! `bloomline add`, without `--replace`.

use anyhow::{Result, ensure};

use super::load::Loader;
use crate::args::{Shards, Target};
use crate::input::Input;
use crate::input::batch::Batch;
use crate::local;
use crate::server::{self, Link, RemoteSet, create, spread};
use crate::set::{self, Set};
use crate::shape::{OldSet, Shape};

pub fn run(url: &str, target: &Target, input: &Input) -> Result<()> {
    if let Some(path) = &target.file {
        if path.exists() {
            return add_to_existing(target, input, local::open(path)?);
        }
        ensure!(target.shards != Some(Shards::Auto), super::AUTO_NEEDS_A_SERVER);
        let shape = Shape::new(target, input.count()?, &OldSet::default())?;
        return add_to_new(target, input, &shape, || local::create(path, &shape));
    }
    let mut link = Link::connect(url)?;
    if let Some(shards) = server::find(&mut link, &target.name, target.shards())? {
        return add_to_existing(
            target,
            input,
            Box::new(RemoteSet::open(link, set::keys(&target.name, shards))?),
        );
    }
    let mut shape = Shape::new(target, input.count()?, &OldSet::default())?;
    spread::fit(&mut link, &target.name, &mut shape, target.shards == Some(Shards::Auto))?;
    add_to_new(target, input, &shape, || Ok(Box::new(create::create(link, &target.name, &shape)?)))
}

fn add_to_existing(target: &Target, input: &Input, mut set: Box<dyn Set>) -> Result<()> {
    target.check(&mut *set)?;
    input.count()?;
    add(target, input, set.shards(), || Ok(set))
}

fn add_to_new(
    target: &Target,
    input: &Input,
    shape: &Shape,
    create: impl FnOnce() -> Result<Box<dyn Set>>,
) -> Result<()> {
    add(target, input, shape.shards, || {
        create().inspect(|set| shape.announce("created", &target.name, set.facts()[0]))
    })
}

/// A pipe is read only once, so `open` is called only when the first batch has proved readable.
pub fn add(
    target: &Target,
    input: &Input,
    shards: u32,
    open: impl FnOnce() -> Result<Box<dyn Set>>,
) -> Result<()> {
    let mut batches = input.batches("Adding", Batch::new(shards, false));
    let first = batches.next().transpose()?;
    let mut set = batches.quietly(open)?;
    let mut loader = Loader::new(&*set);
    first
        .map(Ok)
        .into_iter()
        .chain(&mut batches)
        .try_for_each(|batch| loader.add_batch(&mut *set, &batch?))?;
    loader.finish(&target.name, &mut *set)?;
    loader.report(&batches.totals());
    Ok(())
}
