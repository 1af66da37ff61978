//! A set: one filter, or several of one kind that each hold the items with a certain CRC-32.

use std::fmt::{self, Display};
use std::num::NonZeroU32;

use anyhow::{Result, ensure};
use bitvec::prelude::*;

use crate::args::Target;
use crate::input::batch::Lines;
use crate::report::counted;

const DEFAULT_ERROR: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Plain,
    Window(NonZeroU32),
    Deletable,
}

impl Kind {
    /// What the names of its commands start with.
    pub fn family(self) -> &'static str {
        if self == Self::Deletable { "CF" } else { "BF" }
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
}

/// What each filter of a new set is created from.
#[derive(Clone, Copy)]
pub struct Shape {
    pub kind: Kind,
    /// `None` leaves it to the server, which has no choice of it for RedisBloom's cuckoo filter.
    pub error: Option<f64>,
    pub capacity: u64,
    pub shards: u32,
}

impl Shape {
    /// What the options say. The rest is as in the set that is being replaced.
    pub fn new(options: &Target, items: u64, first: Option<Facts>, old_shards: Option<u32>) -> Self {
        let kind = options.kind().or(first.map(|facts| facts.kind)).unwrap_or(Kind::Plain);
        let old_error = first.filter(|it| it.kind != Kind::Deletable || it.seed.is_some()).map(|it| it.error);
        let error = options.error.or(old_error).or((kind != Kind::Deletable).then_some(DEFAULT_ERROR));
        let shards = options.shards.or(old_shards).unwrap_or(1);
        Self { kind, error, capacity: share(items, shards), shards }
    }
}

/// The capacity of each shard. Shards fill unevenly, by a few times the square root of their share.
fn share(items: u64, shards: u32) -> u64 {
    let even = items as f64 / f64::from(shards);
    if shards == 1 { items } else { ((even + 4.0 * even.sqrt()).round_ties_even() as u64).max(1) }
}

pub fn keys(name: &str, shards: u32) -> Vec<String> {
    match shards {
        1 => vec![name.into()],
        _ => (0..shards).map(|index| format!("{name}:{index}-of-{shards}")).collect(),
    }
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
    /// Ends a change. A set that was built to replace another now takes its place.
    fn finish(&mut self) -> Result<()>;

    fn shards(&self) -> u32 {
        self.facts().len() as u32
    }

    fn kind(&self) -> Kind {
        self.facts()[0].kind
    }
}

impl Target {
    fn kind(&self) -> Option<Kind> {
        self.window.map(Kind::Window).or(self.deletable.then_some(Kind::Deletable))
    }

    /// Refuses options that contradict the set.
    pub fn check(&self, set: &mut dyn Set) -> Result<()> {
        const ADVICE: &str = "leave the option out, or rebuild the set with add --replace";
        let (name, shards, Facts { kind, error, .. }) = (&self.name, set.shards(), set.facts()[0]);
        if let Some(wanted) = self.kind() {
            ensure!(wanted == kind, "{name} is {kind}, not {wanted}; {ADVICE}");
        }
        if let Some(wanted) = self.shards {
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
