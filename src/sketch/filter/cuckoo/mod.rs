//! RedisBloom's cuckoo filter, bit for bit.
//!
//! A filter is a chain of layers. A layer is a power of two of buckets, and a bucket is a run of one-byte
//! slots, in which 0 means empty. An item is a fingerprint from 1 to 255 in one of its two buckets of any
//! layer. Nothing is random, so the same calls give the same bytes here, on a replica and in RedisBloom.
//!
//! Every item occupies exactly one slot. A loaded filter counts its slots instead of trusting the stored
//! number of items, which is wrong in a dump that was taken under writes.

mod chunks;
mod encoding;
mod geometry;
mod layer;
mod lookup;
mod scan;
mod update;

pub use self::encoding::ENCODING;
use self::geometry::Geometry;
pub use self::geometry::{LAYER_TOO_LARGE, MAX_LAYERS};
use self::layer::CuckooLayer;
pub(crate) use self::lookup::HINT;
use super::cf_params::{CfCounts, CfParams};
use super::layers::{self, Layers, Store};
use super::params::Format;
use crate::base::env::{self, Env};
use crate::base::error::Result;
use crate::base::memory::block::{Block, Mover};
use crate::base::memory::cost::Cost;

/// A filter that comes from [`Self::plan`] or [`Self::decode_header`] can only be measured until
/// [`Self::allocate`] has succeeded.
#[derive(Debug)]
pub struct Cuckoo {
    /// Oldest first, and never empty.
    layers: Box<[CuckooLayer]>,
    /// The occupied slots, or the header's figure while the filter is half-loaded.
    items: u64,
    /// Deletions since the last compaction.
    deletes: u64,
    /// The bytes at the end that chunks have yet to bring.
    missing: u64,
    geometry: Geometry,
    cursors: Cursors,
}

/// What the cursors of the dump that a filter came from count.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Cursors {
    Bytes,
    /// RedisBloom 2.2.0 to 2.2.6.
    Buckets,
    /// The header may be from those releases. The first chunk will tell.
    Unknown,
}

const _: () = assert!(size_of::<Cuckoo>() <= 56);

impl Cuckoo {
    /// An empty filter that has no memory yet.
    pub fn plan(params: &CfParams) -> Result<Self> {
        Self::planned(Geometry::of(params)?, 1)
    }

    fn planned(geometry: Geometry, layers: usize) -> Result<Self> {
        geometry.check_size(layers)?;
        let layers = (0..layers).map(|depth| geometry.plan_layer(depth)).collect::<Result<_>>()?;
        Ok(Self::of_layers(geometry, layers))
    }

    fn of_layers(geometry: Geometry, layers: Box<[CuckooLayer]>) -> Self {
        Self { layers, items: 0, deletes: 0, missing: 0, geometry, cursors: Cursors::Bytes }
    }

    /// Allocates what was planned, if the surroundings have room for it.
    pub fn allocate(&mut self, env: &dyn Env) -> Result<()> {
        self.layers.iter().try_for_each(|layer| env.check_string(layer.store.capacity))?;
        env::admit(env, self.cost(), 0)?;
        self.allocate_layers()
    }

    /// The allocations outside the struct itself.
    pub fn cost(&self) -> Cost {
        self.layers.iter().map(CuckooLayer::cost).sum()
    }

    /// The bytes that the next layer would add to [`Self::cost`], if the filter can grow.
    pub fn next_step(&self) -> Option<u64> {
        self.plan_growth(MAX_LAYERS).ok().map(|layer| layer.cost().bytes)
    }

    pub fn params(&self) -> CfParams {
        let Geometry { bucket_size, max_iterations, expansion, .. } = self.geometry;
        CfParams {
            format: Format::RedisBloom,
            error: 2.0 * f64::from(bucket_size) / 255.0,
            capacity: self.layers[0].store.capacity,
            bucket_size,
            max_iterations,
            expansion,
            seed: None,
            distinct: false,
        }
    }

    pub fn counts(&self) -> CfCounts {
        // A lookup meets two buckets of each layer, and each fingerprint there matches once in 255 times.
        let met = self.layers.iter().map(|layer| 2.0 * layer.store.items as f64 / layer.buckets() as f64);
        CfCounts {
            capacity: self.extent(),
            layers: self.layers.len(),
            items: self.items,
            deletes: self.deletes,
            current_error: 1.0 - libm::pow(254.0 / 255.0, met.sum()),
        }
    }

    pub fn layers(&self) -> usize {
        self.layers.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items == 0
    }

    pub fn duplicate(&self, env: &dyn Env) -> Result<Self> {
        let mut copy = Self { layers: Self::planned(self.geometry, self.layers.len())?.layers, ..*self };
        copy.allocate(env)?;
        copy.copy_layers(self);
        Ok(copy)
    }

    /// Feeds `digest` with everything that must be equal on a replica.
    pub fn digest(&self, mut digest: impl FnMut(&[u8])) {
        digest(&self.header());
        layers::digest(self, self.missing, digest);
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        self.layers.iter().map(|layer| layer.store.bits.block())
    }

    pub fn defragment(&mut self, mover: &mut impl Mover) {
        self.layers = mover.shift(std::mem::take(&mut self.layers));
        self.layers.iter_mut().for_each(|layer| layer.store.bits.defragment(mover));
    }

    fn occupied(&self) -> u64 {
        self.layers.iter().map(|layer| layer.store.items).sum()
    }
}

impl Layers for Cuckoo {
    fn store(&self, index: usize) -> Option<&Store> {
        self.layers.get(index).map(|layer| &layer.store)
    }

    fn store_mut(&mut self, index: usize) -> Option<&mut Store> {
        self.layers.get_mut(index).map(|layer| &mut layer.store)
    }

    fn extent(&self) -> u64 {
        self.geometry.extent(self.layers.len())
    }

    fn locate(&self, offset: u64) -> Option<(usize, usize)> {
        (offset < self.extent()).then(|| self.geometry.locate(offset))
    }
}
