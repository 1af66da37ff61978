//! A set: one filter, or several of one kind that each hold the items with a certain CRC-32.

use std::fmt::{self, Display};
use std::num::NonZeroU32;

use anyhow::{Result, ensure};
use bitvec::prelude::*;

use crate::args::{Shards, Target};
use crate::input::batch::Lines;
use crate::report::counted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Plain,
    Window(NonZeroU32),
    /// It counts repeats.
    Deletable,
    Distinct,
}

impl Kind {
    /// What the names of its commands start with.
    pub fn family(self) -> &'static str {
        if self.can_delete() { "CF" } else { "BF" }
    }

    pub fn can_delete(self) -> bool {
        matches!(self, Self::Deletable | Self::Distinct)
    }

    /// Whether a write that runs twice does harm.
    pub fn counts_repeats(self) -> bool {
        self == Self::Deletable
    }

    /// Whether a set of this kind does all that one of the `wanted` kind does.
    pub fn serves_as(self, wanted: Self) -> bool {
        self == wanted || self.can_delete() && wanted == Self::Deletable
    }

    pub fn window(self) -> Option<NonZeroU32> {
        if let Self::Window(seconds) = self { Some(seconds) } else { None }
    }
}

impl Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Plain => out.write_str("plain"),
            Self::Window(seconds) => write!(out, "a window of {seconds} seconds"),
            Self::Deletable => out.write_str("deletable"),
            Self::Distinct => out.write_str("distinct"),
        }
    }
}

/// What one filter tells of itself.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    pub kind: Kind,
    /// `None` in RedisBloom's format.
    pub seed: Option<u64>,
    pub error: f64,
    pub current_error: f64,
    pub items: u64,
    /// Of all its layers.
    pub capacity: u64,
    pub layers: u64,
    pub bytes: u64,
    /// 0 if it never grows.
    pub expansion: u16,
    /// The bucket size and the most iterations of a `CF` filter.
    pub buckets: Option<(u8, u16)>,
}

/// The capacity of each shard. Shards fill unevenly, by a few times the square root of their share.
pub fn share(items: u64, shards: u32) -> u64 {
    let even = items as f64 / f64::from(shards);
    if shards == 1 { items } else { ((even + 4.0 * even.sqrt()).round_ties_even() as u64).max(1) }
}

pub fn key(name: &str, shards: u32, index: u32) -> String {
    if shards == 1 { name.into() } else { format!("{name}:{index}-of-{shards}") }
}

pub fn keys(name: &str, shards: u32) -> Vec<String> {
    (0..shards).map(|index| key(name, shards, index)).collect()
}

pub fn shard_of(item: &[u8], shards: u32) -> usize {
    (crc32fast::hash(item) % shards) as usize
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Add,
    Check,
    Remove,
}

/// One for each item: whether it was new, is present, or was removed.
pub type Answers = BitVec<u8, Msb0>;

pub trait Set {
    /// One for each shard, as of when the set was opened.
    fn facts(&self) -> &[Facts];
    /// The capacity that the first shard was created with, if that is known.
    fn reserved(&mut self) -> Result<Option<u64>>;
    fn apply(&mut self, action: Action, shard: usize, items: &Lines) -> Result<Answers>;
    /// How many copies of the item a deletable set may have.
    fn copies(&mut self, shard: usize, item: &[u8]) -> Result<u64>;
    /// Ends a change.
    fn finish(&mut self) -> Result<()>;

    fn shards(&self) -> u32 {
        self.facts().len() as u32
    }

    fn kind(&self) -> Kind {
        self.facts()[0].kind
    }
}

impl Target {
    pub fn kind(&self) -> Option<Kind> {
        let deleting = self.distinct.then_some(Kind::Distinct).or(self.deletable.then_some(Kind::Deletable));
        self.window.map(Kind::Window).or(deleting)
    }

    /// The number of shards, if one was given.
    pub fn shards(&self) -> Option<u32> {
        if let Some(Shards::Number(shards)) = self.shards { Some(shards) } else { None }
    }

    /// Refuses options that contradict the set.
    pub fn check(&self, set: &mut dyn Set) -> Result<()> {
        const ADVICE: &str = "leave the option out, or rebuild the set with add --replace";
        let (name, shards, Facts { kind, error, .. }) = (&self.name, set.shards(), set.facts()[0]);
        if let Some(wanted) = self.kind() {
            ensure!(kind.serves_as(wanted), "{name} is {kind}, not {wanted}; {ADVICE}");
        }
        if let Some(wanted) = self.shards() {
            ensure!(
                wanted == shards,
                "{name} has {}, not {wanted}; {ADVICE}",
                counted(shards.into(), "shard")
            );
        }
        if let Some(wanted) = self.error {
            ensure!(wanted == error, "{name} has an error rate of {error:?}, not {wanted:?}; {ADVICE}");
        }
        if let Some(wanted) = self.capacity
            && let Some(each) = set.reserved()?
        {
            // This undoes `share`.
            let even = if shards == 1 { each as f64 } else { ((each as f64 + 4.0).sqrt() - 2.0).powi(2) };
            let capacity = (even * f64::from(shards)).round();
            let about = if shards == 1 { "" } else { "about " };
            ensure!(
                share(wanted, shards) == each,
                "{name} was created for {about}{capacity} items, not {wanted}; {ADVICE}"
            );
        }
        Ok(())
    }
}
