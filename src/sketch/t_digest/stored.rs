//! The RDB type `TDIS-TYPE`:
//!
//! ```text
//! doubles: compression, min, max          integers: capacity, nodes, waiting nodes, compressions
//! doubles: weight, waiting weight         doubles: each node's mean, then each node's weight
//! ```
//!
//! The format has no room for waiting nodes, and RedisBloom compresses before it saves. A copy that is loaded
//! would then differ from the digest that goes on. So all nodes are saved as they are, in order, and a
//! waiting weight of -0 says that they have yet to be compressed. RedisBloom reads that as 0.

use std::cell::{OnceCell, RefCell};

use super::{MOST_WEIGHT, Node, TDigest, capacity, sweep};
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::block::{Block, Mover};
use crate::base::memory::cost::Cost;
use crate::sketch::stored::{RdbReader, RdbType, RdbWriter, Stored, overhead};

/// Joining nodes rounds their weights, which can take the sum a little past the most that may be added.
const MOST_STORED_WEIGHT: u64 = MOST_WEIGHT + (1 << 32);

fn check(sound: bool, fault: &'static str) -> Result<()> {
    if sound { Ok(()) } else { Err(Error::Damaged(fault)) }
}

/// Whether two numbers are in order, but for the rounding of RedisBloom's means.
fn in_order(low: f64, high: f64) -> bool {
    low <= high || low - high <= 1e-9 * low.abs()
}

/// The list grows as the input proves to have nodes, since their stated number may be anything.
fn read_nodes(input: &mut dyn RdbReader, count: u64) -> Result<Vec<Node>> {
    let mut nodes = Vec::new();
    for _ in 0..count {
        nodes.push(Node { mean: input.double()?, weight: 0.0 });
    }
    for node in &mut nodes {
        node.weight = input.double()?;
        check((0.0..=MOST_STORED_WEIGHT as f64).contains(&node.weight), "a node's weight is out of range")?;
        // A preview of RedisBloom 2.4 allowed fractions.
        node.weight = node.weight.floor();
    }
    // RedisBloom leaves a node without weight where it has lost a first value.
    nodes.retain(|node| node.weight > 0.0);
    Ok(nodes)
}

impl Stored for TDigest {
    const NOUN: &'static str = "t-digest";
    const RDB_TYPES: &'static [RdbType] = &[RdbType { name: c"TDIS-TYPE", encoding: 0 }];

    fn save(&self, out: &mut dyn RdbWriter) {
        [self.compression as f64, self.min, self.max].into_iter().for_each(|field| out.double(field));
        [self.capacity() as u64, self.len as u64, 0, self.compressions]
            .into_iter()
            .for_each(|field| out.unsigned(field));
        [self.weight as f64, if self.waits { -0.0 } else { 0.0 }]
            .into_iter()
            .for_each(|field| out.double(field));
        let nodes = self.sorted();
        nodes.iter().for_each(|node| out.double(node.mean));
        nodes.iter().for_each(|node| out.double(node.weight));
    }

    fn load(rdb_type: RdbType, encoding: u64, input: &mut dyn RdbReader, env: &dyn Env) -> Result<Self> {
        rdb_type.check_encoding(encoding)?;
        let [compression, min, max] = [input.double()?, input.double()?, input.double()?];
        let [room, count, waiting, compressions] =
            [input.unsigned()?, input.unsigned()?, input.unsigned()?, input.unsigned()?];
        let [stated_weight, waiting_weight] = [input.double()?, input.double()?];
        let fits = compression.fract() == 0.0
            && capacity(compression as u64) == Some(room as usize)
            && count <= room;
        check(
            fits && waiting <= room && compressions <= MOST_WEIGHT,
            "the digest's sizes do not fit its compression",
        )?;
        env::admit(env, Cost::of_block(count * size_of::<Node>() as u64), 0)?;
        let mut nodes = read_nodes(input, count)?;
        let weight = sweep::weight(&nodes);
        check(
            weight <= MOST_STORED_WEIGHT && in_order(weight as f64, stated_weight),
            "the weights do not add up",
        )?;
        // RedisBloom saves a digest of one value with no node.
        if (count, waiting_weight) == (0, 1.0) {
            nodes.push(Node { mean: min, weight: 1.0 });
        }
        let mut digest = Self { compressions, ..Self::empty(compression as u64) };
        if nodes.is_empty() {
            return Ok(digest);
        }
        // RedisBloom's means overflow when values near 1e308 are joined. Those nodes go to an end.
        let mut has_overflowed = false;
        for node in nodes.iter_mut().filter(|node| !node.mean.is_finite()) {
            (node.mean, has_overflowed) = (node.mean.min(max).max(min), true);
        }
        let means = || [min].into_iter().chain(nodes.iter().map(|node| node.mean)).chain([max]);
        let sound = min.is_finite()
            && max.is_finite()
            && min <= max
            && (has_overflowed || means().zip(means().skip(1)).all(|(low, high)| in_order(low, high)));
        check(sound, "the nodes are out of order")?;
        nodes.iter_mut().for_each(|node| node.mean = node.mean.clamp(min, max) + 0.0);
        sweep::sort(&mut nodes, 0);
        (digest.len, digest.weight) = (nodes.len(), sweep::weight(&nodes));
        let (merged, waits) = ((digest.len, digest.weight), waiting_weight.is_sign_negative());
        Ok(Self { nodes: RefCell::new(nodes.into()), merged, waits, min, max, ..digest })
    }

    fn duplicate(&self, env: &dyn Env) -> Result<Self> {
        env::admit(env, Cost::of_bytes(self.size()), 0)?;
        Ok(Self {
            nodes: RefCell::new(self.nodes.borrow()[..self.len].into()),
            summary: OnceCell::new(),
            sorted: self.sorted.clone(),
            ..*self
        })
    }

    fn size(&self) -> u64 {
        let summary = self.summary.get().map_or(0, |summary| summary.bytes());
        overhead::<Self>().bytes + (size_of_val(&**self.nodes.borrow()) + summary) as u64
    }

    fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        std::iter::empty()
    }

    fn digest(&self, mut digest: impl FnMut(&[u8])) {
        let fields =
            [self.compression, self.compressions, self.waits.into(), self.min.to_bits(), self.max.to_bits()];
        digest(fields.map(u64::to_le_bytes).as_flattened());
        digest(
            &self
                .sorted()
                .iter()
                .flat_map(|node| [node.mean, node.weight])
                .flat_map(f64::to_le_bytes)
                .collect::<Vec<_>>(),
        );
    }

    fn defragment(&mut self, mover: &mut impl Mover) {
        self.summary.take();
        *self.nodes.get_mut() = mover.shift(std::mem::take(self.nodes.get_mut()));
    }
}
