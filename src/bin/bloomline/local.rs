//! A set in a file, which is loaded into the module's own filters and needs no server.

use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, anyhow};
use bloomline::base::env::Env;
use bloomline::base::error::{self, Error};
use bloomline::base::memory::cost::Cost;
use bloomline::base::memory::{machine, populate};
use bloomline::sketch::filter::bf::BloomFilter;
use bloomline::sketch::filter::bf::blueprint::Blueprint;
use bloomline::sketch::filter::cf::DeletableFilter;
use bloomline::sketch::filter::cf_params::{CfParams, DISTINCT_ERROR};
use bloomline::sketch::filter::dump::{Dump, HEADER_CURSOR};
use bloomline::sketch::filter::params::Params;
use bloomline::sketch::filter::{Filter, batch};
use bloomline::sketch::stored::Stored;

use crate::input::batch::Lines;
use crate::set::{Action, Answers, Facts, Kind, Set};
use crate::set_file::{Reader, Writer};
use crate::shape::Shape;

struct Machine;

impl Env for Machine {
    fn now(&self) -> u64 {
        UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
    }

    fn admit(&self, extra: Cost, _: u64) -> error::Result<()> {
        // Asking the kernel takes too long for a small step.
        if extra.bytes < 1 << 20 { Ok(()) } else { machine::admit(extra.bytes) }
    }

    fn is_replay(&self) -> bool {
        false
    }
}

trait Shard: Filter + Dump {
    fn facts(&self) -> Facts;
    fn reserved(&self) -> u64;
    fn copies(&self, item: &[u8]) -> u64 {
        self.contains_one(item, &Machine).into()
    }
    fn remove(&mut self, items: &[&[u8]], removed: &mut [bool]) -> batch::Outcome;
}

impl Shard for BloomFilter {
    fn facts(&self) -> Facts {
        let (Params { error, seed, window, expansion, scaling, .. }, counts) =
            (self.params(), self.counts(&Machine));
        let (kind, current_error) = (window.map_or(Kind::Plain, Kind::Window), self.current_error(&Machine));
        let (items, capacity, layers) = (counts.items, counts.capacity, counts.layers as u64);
        let (bytes, expansion) = (self.size(), if scaling { expansion } else { 0 });
        Facts { kind, seed, error, current_error, items, capacity, layers, bytes, expansion, buckets: None }
    }

    fn reserved(&self) -> u64 {
        self.params().capacity
    }

    fn remove(&mut self, _: &[&[u8]], _: &mut [bool]) -> batch::Outcome {
        batch::Outcome { error: Some(Error::WrongType), ..Default::default() }
    }
}

impl Shard for DeletableFilter {
    fn facts(&self) -> Facts {
        let (CfParams { error, seed, distinct, expansion, bucket_size, max_iterations, .. }, counts) =
            (self.params(), self.counts());
        let (kind, current_error) =
            (if distinct { Kind::Distinct } else { Kind::Deletable }, counts.current_error);
        let (items, capacity, layers) = (counts.items, counts.capacity, counts.layers as u64);
        let (bytes, buckets) = (self.size(), Some((bucket_size, max_iterations)));
        Facts { kind, seed, error, current_error, items, capacity, layers, bytes, expansion, buckets }
    }

    fn copies(&self, item: &[u8]) -> u64 {
        self.count(item)
    }

    fn reserved(&self) -> u64 {
        self.params().capacity
    }

    fn remove(&mut self, items: &[&[u8]], removed: &mut [bool]) -> batch::Outcome {
        self.delete_batch(items, removed)
    }
}

fn plainly(error: Error) -> anyhow::Error {
    anyhow!(error.reason())
}

struct FileSet<F> {
    path: PathBuf,
    shards: Vec<F>,
    facts: Vec<Facts>,
}

fn boxed<F: Shard>(path: &Path, count: u32, mut make: impl FnMut() -> Result<F>) -> Result<Box<dyn Set>> {
    // Until a layer is populated, the memory guard counts its touched pages twice.
    static POPULATING: Once = Once::new();
    POPULATING.call_once(|| drop(std::thread::spawn(|| populate::run(|| true))));
    let shards: Vec<_> =
        (0..count).map(|_| make()).collect::<Result<_>>().with_context(|| path.display().to_string())?;
    Ok(Box::new(FileSet { path: path.into(), facts: shards.iter().map(F::facts).collect(), shards }))
}

pub fn open(path: &Path) -> Result<Box<dyn Set>> {
    let mut reader = Reader::open(path)?;
    match reader.deletable {
        true => boxed(path, reader.shards, || load::<DeletableFilter>(&mut reader)),
        false => boxed(path, reader.shards, || load::<BloomFilter>(&mut reader)),
    }
}

fn load<F: Shard>(reader: &mut Reader) -> Result<F> {
    let (_, header) = reader.chunk()?.context("a filter has no header")?;
    let mut filter = F::from_header(&header).and_then(|allocate| allocate(&Machine)).map_err(plainly)?;
    while let Some((cursor, data)) = reader.chunk()? {
        match filter.load_chunk(cursor, &data, &Machine) {
            // A filter in RedisBloom's format grew while it was saved, and is whole without that layer.
            Ok(_) | Err(Error::ChunkOutside) => {}
            Err(error) => return Err(plainly(error)),
        }
    }
    filter.check_whole().map(|()| filter).map_err(plainly)
}

pub fn create(path: &Path, shape: &Shape) -> Result<Box<dyn Set>> {
    let (&Shape { kind, error, shards, expansion, .. }, capacity) = (shape, shape.capacity());
    // This refuses a path that cannot be written before any work is done.
    drop(Writer::create(path, false, shards)?);
    if kind.can_delete() {
        let (usual, distinct) = (CfParams::DEFAULT, kind == Kind::Distinct);
        let error = error.unwrap_or(if distinct { DISTINCT_ERROR } else { usual.error });
        let params =
            CfParams { capacity, error, distinct, expansion: expansion.unwrap_or(usual.expansion), ..usual };
        return boxed(path, shards, || DeletableFilter::create(&params, &Machine).map_err(plainly));
    }
    let params = Params {
        capacity,
        error: error.unwrap_or(Params::DEFAULT.error),
        window: kind.window(),
        scaling: expansion != Some(0),
        expansion: expansion.filter(|&factor| factor > 0).unwrap_or(Params::DEFAULT.expansion),
        ..Params::DEFAULT
    };
    boxed(path, shards, || {
        Blueprint::new(params, &Machine).and_then(|plan| plan.build(&Machine)).map_err(plainly)
    })
}

impl<F: Shard> Set for FileSet<F> {
    fn facts(&self) -> &[Facts] {
        &self.facts
    }

    fn reserved(&mut self) -> Result<Option<u64>> {
        Ok(Some(self.shards[0].reserved()))
    }

    fn apply(&mut self, action: Action, shard: usize, items: &Lines) -> Result<Answers> {
        let (filter, mut answers) = (&mut self.shards[shard], batch::Answers::new());
        let error = match action {
            Action::Check => {
                filter.contains(items.iter(), &mut answers, &Machine);
                None
            }
            Action::Add => filter
                .catch_up(&Machine)
                .err()
                .or_else(|| filter.add(items.iter(), &mut answers, &Machine).error),
            Action::Remove => {
                batch::write(items.iter(), &mut answers, |items, removed| filter.remove(items, removed)).error
            }
        };
        error.map_or_else(|| Ok(answers.into_iter().collect()), |error| Err(plainly(error)))
    }

    fn copies(&mut self, shard: usize, item: &[u8]) -> Result<u64> {
        Ok(self.shards[shard].copies(item))
    }

    fn finish(&mut self) -> Result<()> {
        let mut writer = Writer::create(&self.path, self.kind().can_delete(), self.shards())?;
        for filter in &self.shards {
            writer.chunk(HEADER_CURSOR, &filter.header())?;
            filter.chunks().try_for_each(|chunk| writer.chunk(chunk.cursor, &chunk.data))?;
            writer.end_shard()?;
        }
        writer.finish().map(drop)
    }
}
