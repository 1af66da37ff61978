//! What a new set is created from: the options, the size of its input, and the set that it replaces.

use anyhow::{Result, ensure};
use bloomline::sketch::filter::cf_params::LOOSEST_DISTINCT_ERROR;
use bloomline::sketch::filter::params::Params;

use crate::args::{Shards, Target};
use crate::report::{self, counted};
use crate::set::{self, Facts, Kind};

const PIPE_CAPACITY: u64 = 1_000_000;
const LEAST_CAPACITY: u64 = 100;

/// A set that is being replaced.
#[derive(Default)]
pub struct OldSet {
    /// `None` if there is no such set.
    pub shards: Option<u32>,
    /// Of those shards that are whole, the fullest first. That one is the model for the new set, since a shard that was
    /// lost may have been created again with the server's defaults.
    pub facts: Vec<Facts>,
    /// Whether the user wants it replaced, however wrong the new set looks.
    pub force: bool,
}

impl OldSet {
    /// The kind of the new set.
    pub fn next_kind(&self, options: &Target) -> Kind {
        let old = self.facts.first().map(|facts| facts.kind);
        let kept = old.filter(|old| options.kind().is_none_or(|wanted| old.serves_as(wanted)));
        kept.or(options.kind()).unwrap_or(Kind::Plain)
    }

    /// The shards of the new set, or `None` if they are to be chosen for the cluster.
    pub fn next_shards(&self, options: &Target) -> Result<Option<u32>> {
        match options.shards {
            Some(Shards::Number(shards)) => self.check_shards(&options.name, shards).map(|()| Some(shards)),
            Some(Shards::Auto) => Ok(self.shards.filter(|_| !self.force)),
            None => Ok(self.shards.or(Some(1))),
        }
    }

    pub fn check_shards(&self, name: &str, shards: u32) -> Result<()> {
        let old = self.shards.unwrap_or(shards);
        ensure!(
            self.force || old == shards,
            "{name} has {}, and with {shards} its applications would ask keys that are gone; if they are ready \
             for that, give --force",
            counted(old.into(), "shard")
        );
        Ok(())
    }

    /// Refuses what looks like a failed or a cut download.
    pub fn check_items(&self, items: u64) -> Result<()> {
        let old: u64 = self.facts.iter().map(|facts| facts.items).sum();
        ensure!(self.force || items > 0, "there are no items; if that is right, give --force");
        ensure!(
            self.force || items >= old.div_ceil(2),
            "the new set would have {}, under half of the old one's {old}; if that is right, give --force",
            counted(items, "item")
        );
        Ok(())
    }
}

#[derive(Clone)]
pub struct Shape {
    pub kind: Kind,
    /// `None` leaves it to the server, which has no choice of it for RedisBloom's cuckoo filter.
    pub error: Option<f64>,
    pub shards: u32,
    /// `None` leaves these to the server. See [`Facts`].
    pub expansion: Option<u16>,
    pub buckets: Option<(u8, u16)>,
    /// The items that the whole set is for, and why so many.
    pub items: u64,
    why: String,
    /// The old set's capacity, where that is kept.
    least: u64,
}

impl Shape {
    /// What the options say, for an input of `count` items. The rest is as in the old set.
    pub fn new(options: &Target, count: Option<u64>, old: &OldSet) -> Result<Self> {
        let (kind, first) = (old.next_kind(options), old.facts.first());
        let passes_its_rate_on = |old: &&Facts| match kind {
            Kind::Distinct => old.error <= LOOSEST_DISTINCT_ERROR,
            _ => !old.kind.can_delete() || old.seed.is_some(),
        };
        let old_error = first.filter(passes_its_rate_on).map(|old| old.error);
        let error = options.error.or(old_error).or((!kind.can_delete()).then_some(Params::DEFAULT.error));
        let alike = first.filter(|old| old.kind.window().or(kind.window()).is_none());
        let expansion = alike
            .filter(|old| old.expansion == 0 || old.kind.family() == kind.family())
            .map(|old| old.expansion);
        // A set that cannot grow needs its room for later adds, and a window for a whole period's.
        let keeps_capacity = options.capacity.is_none() && (expansion == Some(0) || kind.window().is_some());
        let reserved =
            old.facts.iter().filter(|old| keeps_capacity && old.layers == 1).map(|old| old.capacity).max();
        let least = reserved.unwrap_or(0) * u64::from(old.shards.unwrap_or(1));
        let (items, why) = match (options.capacity, count) {
            (Some(items), _) => (items, String::new()),
            (None, Some(count)) if count + count / 5 < LEAST_CAPACITY => (LEAST_CAPACITY, String::new()),
            (None, Some(count)) => {
                (count + count.div_ceil(5), format!(" (a fifth more than the {count} given)"))
            }
            (None, None) => (PIPE_CAPACITY, " (a pipe cannot be counted; see --capacity)".into()),
        };
        let (shards, buckets) = (old.next_shards(options)?.unwrap_or(1), alike.and_then(|old| old.buckets));
        Ok(Self { kind, error, shards, expansion, buckets, items, why, least })
    }

    /// The capacity of each shard.
    pub fn capacity(&self) -> u64 {
        set::share(self.items, self.shards).max(self.least.div_ceil(self.shards.into()))
    }

    /// Tells the user of the set that has been made, whose first filter has these `facts`.
    pub fn announce(&self, verb: &str, name: &str, Facts { kind, error, .. }: Facts) {
        let shards = if self.shards > 1 { format!(", in {} shards", self.shards) } else { String::new() };
        let (items, why) =
            if self.least > self.items { (self.least, " (as before)") } else { (self.items, &self.why[..]) };
        report::say(format_args!(
            "{verb} {name} for {items} items{why}: {kind}, error rate {}{shards}",
            report::rate(error)
        ));
    }
}
