//! The filter that a key of the `CF` commands holds: a native table, or RedisBloom's cuckoo filter.

mod header;
pub mod stored;

use super::Filter;
use super::batch::{AddMode, Outcome};
use super::cf_params::{CfCounts, CfParams, LOOSEST_DISTINCT_ERROR};
use super::cuckoo::{self, Cuckoo};
use super::params::{self, Estimate, Format};
use super::table::multiset::Multiset;
use super::table::repeats::Repeats;
use super::table::{Design, Table};
use crate::base::env::Env;
use crate::base::error::{Error, Refusal, Result};
use crate::sketch::stored::overhead;

const FULL: Error = Error::Refused("Filter is full");
const AT_LAYER_LIMIT: Error = Error::Refused("Maximum expansions reached");
const TOO_LOOSE: Error = Error::Message("ERR the error rate of a DISTINCT filter must be at most 1e-9");

#[derive(Debug)]
pub struct DeletableFilter(Body);

#[derive(Debug)]
enum Body {
    Native(NativeCf),
    RedisBloom(Cuckoo),
}

#[derive(Debug)]
struct NativeCf {
    set: Multiset,
    deletes: u64,
    distinct: bool,
    /// RedisBloom's parameters, which are only reported back.
    bucket_size: u8,
    max_iterations: u16,
    expansion: u16,
}

impl NativeCf {
    /// `shards` is the first layer's number of shards for a stored filter, or `None` for a new one.
    fn design(params: &CfParams, shards: Option<u64>) -> Result<Design> {
        if params.distinct && params.error > LOOSEST_DISTINCT_ERROR {
            return Err(TOO_LOOSE);
        }
        let seed = params.seed.unwrap_or_else(params::random_seed);
        Design::new(seed, params.error, params.expansion > 0, params.capacity, shards)
    }

    /// Allocates an empty filter, if there is room for it and for `later` bytes more.
    fn allocate(params: &CfParams, design: Design, later: u64, env: &dyn Env) -> Result<Self> {
        let CfParams { bucket_size, max_iterations, distinct, .. } = *params;
        let expansion = params.rounded_expansion();
        let set = Multiset::new(Table::allocate(design, later, env)?, distinct);
        Ok(Self { set, deletes: 0, distinct, bucket_size, max_iterations, expansion })
    }

    /// The count stops at `i64::MAX`, the largest integer that a reply can hold.
    #[inline(always)]
    fn count_deletes(&mut self, more: u64) {
        self.deletes = (self.deletes + more).min(i64::MAX as u64);
    }

    fn params(&self) -> CfParams {
        let Design { seed, error, first, .. } = self.set.table.design();
        let Self { bucket_size, max_iterations, expansion, distinct, .. } = *self;
        let (format, capacity, seed) = (Format::Native, first.limit, Some(seed));
        CfParams { format, error, capacity, bucket_size, max_iterations, expansion, seed, distinct }
    }
}

fn plan_cuckoo(params: &CfParams) -> Result<Cuckoo> {
    match params {
        CfParams { distinct: true, .. } => Err(Error::NeedsNative("DISTINCT")),
        CfParams { seed: Some(_), .. } => Err(Error::NeedsNative("SEED")),
        _ => Cuckoo::plan(params),
    }
}

/// RedisBloom's words for a filter that cannot take an item.
fn reworded(error: Error) -> Error {
    match error {
        Error::Full => FULL,
        Error::TooManyLayers(_) => AT_LAYER_LIMIT,
        other => other,
    }
}

/// A write from the primary or the AOF ignores `max_layers`, which is a setting that may have been higher
/// where the write first ran.
#[inline(always)]
fn add_to_cuckoo(cuckoo: &mut Cuckoo, hash: u64, max_layers: usize, env: &dyn Env) -> Result<()> {
    match cuckoo.add_hashed(hash, max_layers, env) {
        Err(Error::TooManyLayers(_)) if env.is_replay() => cuckoo.add_hashed(hash, cuckoo::MAX_LAYERS, env),
        outcome => outcome,
    }
}

impl DeletableFilter {
    /// An empty filter. A native one starts small, but is refused if it would not fit at its capacity.
    pub fn create(params: &CfParams, env: &dyn Env) -> Result<Self> {
        if params.format == Format::RedisBloom {
            let mut cuckoo = plan_cuckoo(params)?;
            return cuckoo.allocate(env).map(|()| Self(Body::RedisBloom(cuckoo)));
        }
        let design = NativeCf::design(params, None)?;
        Ok(Self(Body::Native(NativeCf::allocate(params, design, design.first.full_bytes(), env)?)))
    }

    /// What [`Self::create`] would take.
    pub fn estimate(params: &CfParams) -> Result<Estimate> {
        let own = overhead::<Self>().bytes;
        if params.format == Format::RedisBloom {
            let cuckoo = plan_cuckoo(params)?;
            let size = own + cuckoo.cost().bytes;
            return Ok(Estimate {
                capacity: params.capacity,
                size,
                full_size: size,
                next_step: cuckoo.next_step(),
            });
        }
        let Design { first, scaling, .. } = NativeCf::design(params, None)?;
        let size = own + first.cost::<Repeats>().bytes;
        let next_step = first.next(1).ok().filter(|_| scaling).map(|next| next.cost::<Repeats>().bytes);
        Ok(Estimate { capacity: params.capacity, size, full_size: size + first.full_bytes(), next_step })
    }

    pub fn params(&self) -> CfParams {
        match &self.0 {
            Body::Native(native) => native.params(),
            Body::RedisBloom(cuckoo) => cuckoo.params(),
        }
    }

    /// Whether every add leaves out an item that is present.
    #[inline(always)]
    pub fn is_distinct(&self) -> bool {
        matches!(self.0, Body::Native(NativeCf { distinct: true, .. }))
    }

    pub fn counts(&self) -> CfCounts {
        match &self.0 {
            Body::Native(NativeCf { set, deletes, .. }) => CfCounts {
                capacity: set.table.capacity(),
                layers: set.table.layers.len(),
                items: set.items(),
                deletes: *deletes,
                current_error: set.table.layers.iter().map(|layer| layer.current_rate()).sum(),
            },
            Body::RedisBloom(cuckoo) => cuckoo.counts(),
        }
    }

    /// The layers, and something that changes whenever the size does. Both are quick to read.
    #[inline(always)]
    fn extent(&self) -> (usize, u64) {
        match &self.0 {
            Body::Native(native) => (native.set.table.layers.len(), native.set.table.bytes()),
            Body::RedisBloom(cuckoo) => (cuckoo.layers(), 0),
        }
    }

    /// Runs a change, and notes what it did to the size.
    #[inline(always)]
    fn measured(&mut self, change: impl FnOnce(&mut Body) -> Outcome) -> Outcome {
        let before = self.extent();
        let (added, after) = (change(&mut self.0), self.extent());
        Outcome { resized: after != before, growths: after.0.saturating_sub(before.0) as u32, ..added }
    }

    /// How often the item may have been added, less its deletions. It is never too low.
    pub fn count(&self, item: &[u8]) -> u64 {
        match &self.0 {
            Body::Native(native) => native.set.count(item),
            Body::RedisBloom(cuckoo) => cuckoo.count(item),
        }
    }

    /// Adds one copy of the item, unless a distinct filter has it.
    /// `max_layers` applies only to a filter in RedisBloom's format.
    #[inline(always)]
    pub fn add_one(&mut self, item: &[u8], max_layers: usize, env: &dyn Env) -> Outcome {
        if self.is_distinct() && self.contains_one(item, env) {
            return Outcome { done: 1, left_out: true, ..Outcome::default() };
        }
        self.measured(
            #[inline(always)]
            |body| {
                let outcome = match body {
                    Body::Native(native) => native.set.add_one(item, env),
                    Body::RedisBloom(filter) => add_to_cuckoo(filter, filter.hash_one(item), max_layers, env),
                };
                let changed = outcome.is_ok();
                Outcome {
                    done: changed.into(),
                    changed,
                    error: outcome.err().map(reworded),
                    ..Outcome::default()
                }
            },
        )
    }

    /// Adds at most `BATCH` items, and sets `added` for those that went in.
    pub fn add_batch_as(
        &mut self,
        items: &[&[u8]],
        added: &mut [bool],
        mode: AddMode,
        max_layers: usize,
        env: &dyn Env,
    ) -> Outcome {
        let mode = AddMode { only_absent: mode.only_absent || self.is_distinct(), ..mode };
        self.measured(|body| {
            let stop = match body {
                Body::Native(native) => native.set.add_batch(items, added, mode, env),
                Body::RedisBloom(cuckoo) => {
                    cuckoo.prefetch(items).into_iter().enumerate().find_map(|(index, hash)| {
                        if mode.only_absent && cuckoo.contains_hashed(hash) {
                            return None;
                        }
                        match add_to_cuckoo(cuckoo, hash, max_layers, env) {
                            Ok(()) => added[index] = true,
                            Err(error) if mode.past_full && error.refusal() == Some(Refusal::Full) => {}
                            Err(error) => return Some((index, error)),
                        }
                        None
                    })
                }
            };
            let (done, error) =
                stop.map_or((items.len(), None), |(done, error)| (done, Some(reworded(error))));
            let left_out = added[..done].contains(&false);
            Outcome { done, changed: added.contains(&true), left_out, error, ..Outcome::default() }
        })
    }

    /// Takes one copy of the item out. `changed` tells whether there was one.
    #[inline(always)]
    pub fn delete_one(&mut self, item: &[u8]) -> Outcome {
        self.measured(
            #[inline(always)]
            |body| {
                let changed = match body {
                    Body::Native(native) => {
                        let deleted = native.set.delete_one(item);
                        native.count_deletes(deleted.into());
                        deleted
                    }
                    Body::RedisBloom(cuckoo) => cuckoo.delete_one(item),
                };
                Outcome { done: 1, changed, ..Outcome::default() }
            },
        )
    }

    /// Takes one copy of each of at most `BATCH` items out, and sets `deleted` where there was one.
    pub fn delete_batch(&mut self, items: &[&[u8]], deleted: &mut [bool]) -> Outcome {
        self.measured(|body| {
            match body {
                Body::Native(native) => {
                    native.set.delete_batch(items, deleted);
                    native.count_deletes(deleted.iter().filter(|&&deleted| deleted).count() as u64);
                }
                Body::RedisBloom(cuckoo) => {
                    for (deleted, hash) in deleted.iter_mut().zip(cuckoo.prefetch(items)) {
                        *deleted = cuckoo.delete_hashed(hash);
                    }
                }
            }
            Outcome { done: items.len(), changed: deleted.contains(&true), ..Outcome::default() }
        })
    }

    /// Frees what deletions have left unused, and says whether that changed the filter.
    pub fn compact(&mut self) -> bool {
        match &mut self.0 {
            Body::Native(native) => native.set.compact() | (std::mem::take(&mut native.deletes) > 0),
            Body::RedisBloom(cuckoo) => cuckoo.compact(),
        }
    }
}

impl Filter for DeletableFilter {
    #[inline(always)]
    fn format(&self) -> Format {
        if matches!(self.0, Body::Native(_)) { Format::Native } else { Format::RedisBloom }
    }

    #[inline(always)]
    fn contains_one(&self, item: &[u8], _: &dyn Env) -> bool {
        match &self.0 {
            Body::Native(native) => native.set.contains_one(item),
            Body::RedisBloom(cuckoo) => cuckoo.contains_one(item),
        }
    }

    #[inline(always)]
    fn contains_batch(&self, items: &[&[u8]], found: &mut [bool], _: &dyn Env) {
        match &self.0 {
            Body::Native(native) => native.set.contains_batch(items, found),
            Body::RedisBloom(cuckoo) => cuckoo.contains_batch(items, found),
        }
    }

    fn add_batch(&mut self, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Outcome {
        self.add_batch_as(items, new, AddMode::default(), cuckoo::MAX_LAYERS, env)
    }

    fn clear(&mut self) -> bool {
        match &mut self.0 {
            Body::Native(NativeCf { set, deletes, .. }) => {
                let used = std::mem::take(deletes) > 0 || set.items() > 0 || set.table.layers.len() > 1;
                set.clear();
                used
            }
            Body::RedisBloom(cuckoo) => cuckoo.clear(),
        }
    }

    #[inline(always)]
    fn may_be_sized_by_settings(&self) -> bool {
        let Body::Native(native) = &self.0 else { return true };
        native.set.table.design().seed == params::REPLAY_SEED
    }

    fn probes_after(&self, items: u64) -> usize {
        match &self.0 {
            Body::Native(native) => native.set.table.layers.len() + 1,
            Body::RedisBloom(cuckoo) => {
                let CfParams { capacity, expansion, .. } = cuckoo.params();
                let more = if expansion == 1 { items / capacity } else { 1 };
                2 * (cuckoo.layers() + more.min(cuckoo::MAX_LAYERS as u64) as usize)
            }
        }
    }
}
