//! RedisBloom's t-digest, which estimates the quantiles of a stream of numbers, most exactly in the tails.
//!
//! It is a list of nodes, each a mean and a weight. A new value waits as a node of its own. When the list
//! is full it is compressed: sorted, and swept once so that neighbours join.
//!
//! Reads and saves never compress the list itself, because a replica would not do so at the same moments.
//! They may sort it. The sort is stable, so when that happens makes no difference to any later result.

mod stored;
mod summary;
mod sweep;

use std::cell::{Cell, OnceCell, Ref, RefCell};

use bytemuck::Zeroable;

pub use self::summary::Summary;
use super::stored::Stored;
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::boxed;
use crate::base::memory::cost::Cost;

/// The highest compression of a new digest.
pub const MAX_COMPRESSION: u64 = 1_000_000;
const MOST_WEIGHT: u64 = i64::MAX as u64;
const OVERFLOW: Error = Error::Message("ERR T-Digest: overflow detected");

#[derive(Clone, Copy, Debug, Zeroable)]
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
pub struct TDigest {
    compression: u64,
    /// The first `len` are in use. The room grows as needed, up to the capacity.
    nodes: RefCell<Box<[Node]>>,
    len: usize,
    /// How many of those are known to be in order.
    sorted: Cell<usize>,
    weight: u64,
    /// The nodes and the weight after the last compression or load.
    merged: (usize, u64),
    /// Whether some node has yet to go through a compression.
    waits: bool,
    compressions: u64,
    min: f64,
    max: f64,
    /// What reads go by, until the next write.
    summary: OnceCell<Box<Summary>>,
}

/// The most nodes of a digest, or `None` if they would pass the limit on a value.
pub fn capacity(compression: u64) -> Option<usize> {
    (1..=1 << 36).contains(&compression).then(|| 6 * compression as usize + 10)
}

impl TDigest {
    fn empty(compression: u64) -> Self {
        let (nodes, summary, min, max) = (RefCell::default(), OnceCell::new(), f64::MAX, f64::MIN);
        Self {
            compression,
            nodes,
            len: 0,
            sorted: Cell::new(0),
            weight: 0,
            merged: (0, 0),
            waits: false,
            compressions: 0,
            min,
            max,
            summary,
        }
    }

    /// It starts without nodes, but is refused if it would not fit when full.
    pub fn new(compression: u64, env: &dyn Env) -> Result<Self> {
        let nodes = capacity(compression).ok_or(Error::Message("ERR T-Digest: allocation failed"))?;
        env::admit(env, Cost::of_block((nodes * size_of::<Node>()) as u64), 0)
            .map(|()| Self::empty(compression))
    }

    pub fn compression(&self) -> u64 {
        self.compression
    }

    fn capacity(&self) -> usize {
        capacity(self.compression).unwrap_or_default()
    }

    pub fn counts(&self) -> DigestCounts {
        let (all, merged) = (self.weight.min(MOST_WEIGHT), self.merged.1.min(MOST_WEIGHT));
        DigestCounts {
            capacity: self.capacity() as u64,
            merged: (self.merged.0 as u64, merged),
            waiting: ((self.len - self.merged.0) as u64, all - merged),
            compressions: self.compressions,
        }
    }

    /// The least and the greatest value, unless the digest is empty.
    pub fn range(&self) -> Option<(f64, f64)> {
        (self.len > 0).then_some((self.min, self.max))
    }

    pub fn reset(&mut self) {
        *self = Self::empty(self.compression);
    }

    /// The values must be finite, and -0 is taken as 0. A failure changes nothing.
    #[inline(always)]
    pub fn add(&mut self, values: &[f64], env: &dyn Env) -> Result<()> {
        self.make_room(values.len(), values.len() as u64, env)?;
        self.append(values.iter().map(|&mean| Node { mean: mean + 0.0, weight: 1.0 }));
        Ok(())
    }

    /// A new digest of all the inputs' values.
    pub fn union(compression: u64, inputs: &[&Self], env: &dyn Env) -> Result<Self> {
        let mut union = Self::new(compression, env)?;
        let nodes =
            inputs.iter().filter_map(|input| input.summary()).map(|summary| summary.nodes().len()).sum();
        union.make_room(nodes, inputs.iter().fold(0, |sum, input| sum.saturating_add(input.weight)), env)?;
        for input in inputs {
            if union.waits {
                union.compress();
            }
            let Some(summary) = input.summary() else { continue };
            union.append(summary.nodes().iter().copied());
        }
        Ok(union)
    }

    #[inline(always)]
    fn make_room(&mut self, nodes: usize, weight: u64, env: &dyn Env) -> Result<()> {
        self.weight.checked_add(weight).filter(|&sum| sum <= MOST_WEIGHT).ok_or(OVERFLOW)?;
        self.summary.take();
        let (wanted, room) = ((self.len + nodes).min(self.capacity()), self.nodes.get_mut().len());
        if wanted > room { self.grow(wanted.max(2 * room).max(16).min(self.capacity()), env) } else { Ok(()) }
    }

    #[cold]
    fn grow(&mut self, room: usize, env: &dyn Env) -> Result<()> {
        env::admit(env, Cost::of_block((room * size_of::<Node>()) as u64), self.size())?;
        let old = std::mem::replace(self.nodes.get_mut(), boxed::zeroed(room)?);
        self.nodes.get_mut()[..self.len].copy_from_slice(&old[..self.len]);
        Ok(())
    }

    #[inline(always)]
    fn append(&mut self, mut nodes: impl ExactSizeIterator<Item = Node>) {
        while nodes.len() > 0 {
            if self.len + 1 >= self.capacity() {
                self.compress();
            }
            let end = (self.len + nodes.len()).min(self.capacity() - 1);
            let (mut weight, mut min, mut max) = (self.weight, self.min, self.max);
            for (place, node) in self.nodes.get_mut()[self.len..end].iter_mut().zip(&mut nodes) {
                (*place, weight) = (node, weight + node.whole_weight());
                (min, max) = (
                    if node.mean < min { node.mean } else { min },
                    if node.mean > max { node.mean } else { max },
                );
            }
            (self.len, self.weight, self.min, self.max, self.waits) = (end, weight, min, max, true);
        }
    }

    #[inline(never)]
    fn compress(&mut self) {
        let (capacity, nodes) = (self.capacity(), self.nodes.get_mut());
        sweep::sort(&mut nodes[..self.len], self.sorted.get());
        // One sweep is enough, except for a tiny compression with weights of very different sizes.
        for compression in std::iter::successors(Some(self.compression as f64), |last| Some(last / 16.0)) {
            self.len = sweep::join(&mut nodes[..self.len], self.weight, compression);
            self.weight = sweep::weight(&nodes[..self.len]);
            if self.len + 1 < capacity {
                break;
            }
        }
        self.sorted.set(self.len);
        (self.merged, self.waits) = ((self.len, self.weight), false);
        self.compressions = (self.compressions + 1).min(MOST_WEIGHT);
    }

    fn sorted(&self) -> Ref<'_, [Node]> {
        sweep::sort(&mut self.nodes.borrow_mut()[..self.len], self.sorted.replace(self.len));
        Ref::map(self.nodes.borrow(), |nodes| &nodes[..self.len])
    }

    /// The digest as it would be if it were compressed now, unless it is empty.
    #[inline(always)]
    pub fn summary(&self) -> Option<&Summary> {
        let range = self.range()?;
        Some(self.summary.get_or_init(|| {
            let mut nodes = self.sorted().to_vec();
            if self.waits {
                let len = sweep::join(&mut nodes, self.weight, self.compression as f64);
                nodes = nodes[..len].to_vec();
            }
            Box::new(Summary::new(nodes, range))
        }))
    }
}
