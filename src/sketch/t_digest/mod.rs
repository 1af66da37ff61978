//! RedisBloom's t-digest, which estimates the quantiles of a stream of numbers, most exactly in the tails.
//!
//! It is a list of nodes, each a mean and a weight. A new value waits as a node of its own. When the list
//! is full it is compressed: sorted, and swept once so that neighbours join.
//!
//! A read or a save compresses the list too. Replicas do that at other moments, so their estimates may differ within
//! the digest's own error.

mod stored;
mod summary;
mod sweep;

use std::cell::{Ref, RefCell};

pub use self::summary::Summary;
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::cost::Cost;

/// The highest compression of a new digest.
pub const MAX_COMPRESSION: u64 = 1_000_000;
const MOST_WEIGHT: u64 = i64::MAX as u64;
/// Below this, weights are added without rounding.
const EXACT_WEIGHT: u64 = 1 << 53;
const OVERFLOW: Error = Error::Message("ERR T-Digest: overflow detected");

#[derive(Clone, Copy, Debug)]
struct Node {
    mean: f64,
    /// A whole number. It is a double because it is stored as one.
    weight: f64,
}

impl Node {
    /// Signed integers convert in one instruction.
    #[inline(always)]
    fn whole_weight(self) -> u64 {
        self.weight as i64 as u64
    }
}

/// The figures of TDIGEST.INFO. The pairs are nodes and their weight.
pub struct DigestCounts {
    pub capacity: u64,
    pub merged: (u64, u64),
    pub waiting: (u64, u64),
    pub compressions: u64,
}

#[derive(Debug)]
pub struct TDigest(RefCell<State>);

#[derive(Clone, Debug)]
struct State {
    compression: u64,
    /// The room grows as needed, up to the capacity.
    nodes: Vec<Node>,
    weight: u64,
    /// The nodes and the weight after the last compression or load. Those nodes are in order.
    merged: (usize, u64),
    /// Whether some node has yet to go through a compression.
    waits: bool,
    compressions: u64,
    min: f64,
    max: f64,
    /// The weight before each node plus half of its own. A read fills it in, and a write empties it.
    centres: Vec<f64>,
}

/// The most nodes of a digest, or `None` if they would pass the limit on a value.
pub fn capacity(compression: u64) -> Option<usize> {
    (1..=1 << 36).contains(&compression).then(|| 6 * compression as usize + 10)
}

impl TDigest {
    /// It starts without nodes, but is refused if it would not fit when full.
    pub fn new(compression: u64, env: &dyn Env) -> Result<Self> {
        let nodes = capacity(compression).ok_or(Error::Message("ERR T-Digest: allocation failed"))?;
        env::admit(env, Cost::of_block((nodes * size_of::<Node>()) as u64), 0)?;
        Ok(Self(State::empty(compression).into()))
    }

    pub fn compression(&self) -> u64 {
        self.0.borrow().compression
    }

    pub fn counts(&self) -> DigestCounts {
        let state = self.0.borrow();
        let (all, merged) = (state.weight.min(MOST_WEIGHT), state.merged.1.min(MOST_WEIGHT));
        DigestCounts {
            capacity: state.capacity() as u64,
            merged: (state.merged.0 as u64, merged),
            waiting: ((state.nodes.len() - state.merged.0) as u64, all - merged),
            compressions: state.compressions,
        }
    }

    /// The least and the greatest value, unless the digest is empty.
    pub fn range(&self) -> Option<(f64, f64)> {
        let state = self.0.borrow();
        (!state.nodes.is_empty()).then_some((state.min, state.max))
    }

    pub fn reset(&mut self) {
        *self.0.get_mut() = State::empty(self.compression());
    }

    /// The values must be finite, and -0 is taken as 0. A failure changes nothing.
    #[inline(always)]
    pub fn add(&mut self, values: &[f64], env: &dyn Env) -> Result<()> {
        let state = self.0.get_mut();
        state.make_room(values.len(), values.len() as u64, env)?;
        state.append(values.iter().map(|&mean| Node { mean: mean + 0.0, weight: 1.0 }));
        Ok(())
    }

    /// A new digest of all the inputs' values.
    pub fn union(compression: u64, inputs: &[&Self], env: &dyn Env) -> Result<Self> {
        let mut union = Self::new(compression, env)?.0.into_inner();
        let nodes = inputs.iter().map(|input| input.compressed().nodes.len()).sum();
        union.make_room(
            nodes,
            inputs.iter().fold(0, |sum, input| sum.saturating_add(input.compressed().weight)),
            env,
        )?;
        for input in inputs {
            if union.waits {
                union.compress();
            }
            union.append(input.compressed().nodes.iter().copied());
        }
        Ok(Self(union.into()))
    }

    #[inline(always)]
    fn compressed(&self) -> Ref<'_, State> {
        if self.0.borrow().waits {
            self.0.borrow_mut().compress();
        }
        self.0.borrow()
    }

    /// What reads go by, unless the digest is empty.
    #[inline(always)]
    pub fn summary(&self) -> Option<Summary<'_>> {
        let range = self.range()?;
        if self.compressed().centres.is_empty() {
            let (State { nodes, centres, .. }, mut total) = (&mut *self.0.borrow_mut(), 0.0);
            centres.extend(nodes.iter().map(|node| {
                total += node.weight;
                total - node.weight / 2.0
            }));
        }
        let (nodes, centres) =
            Ref::map_split(self.0.borrow(), |state| (&state.nodes[..], &state.centres[..]));
        Some(Summary::new(nodes, centres, range))
    }
}

impl State {
    fn empty(compression: u64) -> Self {
        let (nodes, centres, min, max) = (Vec::new(), Vec::new(), f64::MAX, f64::MIN);
        Self {
            compression,
            nodes,
            weight: 0,
            merged: (0, 0),
            waits: false,
            compressions: 0,
            min,
            max,
            centres,
        }
    }

    fn capacity(&self) -> usize {
        capacity(self.compression).unwrap_or_default()
    }

    fn bytes(&self) -> u64 {
        (self.nodes.capacity() * size_of::<Node>() + self.centres.capacity() * size_of::<f64>()) as u64
    }

    #[inline(always)]
    fn make_room(&mut self, nodes: usize, weight: u64, env: &dyn Env) -> Result<()> {
        self.weight.checked_add(weight).filter(|&sum| sum <= MOST_WEIGHT).ok_or(OVERFLOW)?;
        self.centres.clear();
        let (wanted, room) = ((self.nodes.len() + nodes).min(self.capacity()), self.nodes.capacity());
        if wanted > room { self.grow(wanted.max(2 * room).max(16).min(self.capacity()), env) } else { Ok(()) }
    }

    #[cold]
    fn grow(&mut self, room: usize, env: &dyn Env) -> Result<()> {
        let needed = (room * size_of::<Node>()) as u64;
        env::admit(env, Cost::of_block(needed), self.bytes())?;
        self.nodes.try_reserve_exact(room - self.nodes.len()).or(Err(Error::AllocationFailed { needed }))
    }

    #[inline(always)]
    fn append(&mut self, mut nodes: impl ExactSizeIterator<Item = Node>) {
        while nodes.len() > 0 {
            if self.nodes.len() + 1 >= self.capacity() {
                self.compress();
            }
            let (room, mut weight, mut min, mut max) =
                (self.capacity() - 1 - self.nodes.len(), self.weight, self.min, self.max);
            for node in nodes.by_ref().take(room) {
                self.nodes.push(node);
                weight += node.whole_weight();
                (min, max) = (
                    if node.mean < min { node.mean } else { min },
                    if node.mean > max { node.mean } else { max },
                );
            }
            (self.weight, self.min, self.max, self.waits) = (weight, min, max, true);
        }
    }

    #[inline(never)]
    fn compress(&mut self) {
        sweep::sort(&mut self.nodes, self.merged.0);
        // One sweep is enough, except for a tiny compression with weights of very different sizes.
        for compression in std::iter::successors(Some(self.compression as f64), |last| Some(last / 16.0)) {
            let len = sweep::join(&mut self.nodes, self.weight, compression);
            self.nodes.truncate(len);
            // Only sums that a double cannot hold are rounded.
            if self.weight >= EXACT_WEIGHT {
                self.weight = sweep::weight(&self.nodes);
            }
            if len + 1 < self.capacity() {
                break;
            }
        }
        (self.merged, self.waits) = ((self.nodes.len(), self.weight), false);
        self.compressions = (self.compressions + 1).min(MOST_WEIGHT);
    }
}
