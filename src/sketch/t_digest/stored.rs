//! The RDB type `TDIS-TYPE`:
//!
//! ```text
//! doubles: compression, min, max          integers: capacity, nodes, waiting nodes, compressions
//! doubles: weight, waiting weight         doubles: each node's mean, then each node's weight
//! ```
//!
//! The format has no room for waiting nodes, so a digest is compressed before it is saved. Release 0.2.0 saved all
//! nodes as they were, in order, with a waiting weight of -0 to say that they had yet to be compressed.

use super::{EXACT_WEIGHT, MOST_WEIGHT, Node, State, TDigest, capacity, sweep};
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
        let state = self.compressed();
        let State { compression, ref nodes, weight, compressions, min, max, .. } = *state;
        [compression as f64, min, max].into_iter().for_each(|field| out.double(field));
        [state.capacity() as u64, nodes.len() as u64, 0, compressions]
            .into_iter()
            .for_each(|field| out.unsigned(field));
        [weight as f64, 0.0].into_iter().for_each(|field| out.double(field));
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
        let empty = State { compressions, ..State::empty(compression as u64) };
        if nodes.is_empty() {
            return Ok(Self(empty.into()));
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
        nodes.shrink_to_fit();
        let (weight, waits) = (sweep::weight(&nodes), waiting_weight.is_sign_negative());
        Ok(Self(State { merged: (nodes.len(), weight), nodes, weight, waits, min, max, ..empty }.into()))
    }

    fn duplicate(&self, env: &dyn Env) -> Result<Self> {
        env::admit(env, Cost::of_bytes(self.size()), 0).map(|()| Self(self.0.clone()))
    }

    fn size(&self) -> u64 {
        overhead::<Self>().bytes + self.0.borrow().bytes()
    }

    fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        std::iter::empty()
    }

    /// Covers only what does not depend on when the digest was compressed.
    fn digest(&self, mut digest: impl FnMut(&[u8])) {
        let State { compression, weight, min, max, .. } = *self.0.borrow();
        digest(
            [compression, weight.min(EXACT_WEIGHT), min.to_bits(), max.to_bits()]
                .map(u64::to_le_bytes)
                .as_flattened(),
        );
    }

    fn defragment(&mut self, mover: &mut impl Mover) {
        let state = self.0.get_mut();
        state.centres = Vec::new();
        state.nodes = mover.shift(std::mem::take(&mut state.nodes).into_boxed_slice()).into();
    }
}
