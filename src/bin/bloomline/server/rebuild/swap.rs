//! Bringing the new filters up to date with the journal, and putting them in their places.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use bloomline::base::record::{self, Op, PAGE_BYTES};
use redis::{Cmd, cmd};

use super::journal::Journal;
use super::keeper::{Keeper, TOKEN, lock};
use crate::interrupt;
use crate::server::{RemoteSet, facts};
use crate::set::{self, Set};

const APPLY: &str = include_str!("apply.lua");
/// The pages of all shards that wait to be sent.
const MOST_WAITING_BYTES: usize = 8 << 20;
/// Other clients wait while the swap applies the last writes. It is allowed this many bytes of them at first,
/// and more with each try, up to about 30 ms of work.
const TAIL_BYTES: Range<usize> = 32 << 10..512 << 10;
/// The swap is tried once the journal is no further behind than this.
const NEARLY_THERE: u64 = 256 << 10;
const MOST_TRIES: usize = 300;
const TOO_FAST: &str = "writes arrive faster than the new set can take them; rebuild it at a quieter time";

/// A call of a script. Redis 6.2 can be set to run scripts again on its replicas, which have no records.
pub fn script(parts: &[&str]) -> Cmd {
    let start = "if redis.replicate_commands then redis.replicate_commands() end\n";
    cmd("EVAL").arg(start.to_owned() + &parts.concat()).clone()
}

/// The context of an error after which it is not known whether this key has been swapped.
#[derive(Debug, thiserror::Error)]
#[error("the connection broke during the swap of {0}, which may be old or new, and is whole either way")]
pub struct InDoubt(String);

pub struct Swap<'a> {
    keeper: &'a Mutex<Keeper>,
    journal: &'a Journal,
    /// Its keys are the temporary ones until they are swapped.
    new: &'a mut RemoteSet,
    /// The keys that the new set is to have, and the index of each one's record.
    places: Vec<(String, usize)>,
    /// For each record, the shard that its key will be. It is `None` for the keys of another number of shards.
    shards: Vec<Option<usize>>,
    outdated: Vec<String>,
}

impl<'a> Swap<'a> {
    pub fn new(name: &str, keeper: &'a Mutex<Keeper>, journal: &'a Journal, new: &'a mut RemoteSet) -> Self {
        let keys: HashMap<_, _> = set::keys(name, new.shards()).into_iter().zip(0..).collect();
        let (mut places, mut shards, mut outdated) =
            (vec![Default::default(); keys.len()], Vec::new(), Vec::new());
        for (index, record) in lock(keeper).records.iter().enumerate() {
            shards.push(keys.get(&record.key).copied());
            match shards[index] {
                Some(shard) => places[shard] = (record.key.clone(), index),
                None => outdated.push(record.key.clone()),
            }
        }
        Self { keeper, journal, new, places, shards, outdated }
    }

    /// Applies a part of the journal. `rewrite` gives the write to make for each, and how many times.
    pub fn replay(
        &mut self,
        part: Range<u64>,
        mut rewrite: impl FnMut(Op, &[u8]) -> (Op, usize),
    ) -> Result<()> {
        let (new, count) = (&mut *self.new, self.places.len());
        let (mut pages, most) = (vec![Vec::new(); count], PAGE_BYTES.min(MOST_WAITING_BYTES / count));
        let mut send = |shard: usize, page: &mut Vec<u8>| {
            interrupt::check()?;
            let (family, key) = (new.kind().family(), &new.keys[shard]);
            let mut call = script(&[APPLY, "apply(ARGV[1], KEYS[1], ARGV[2])"]);
            call.arg(1).arg(key).arg(family).arg(std::mem::take(page));
            match new.kind().counts_repeats() {
                true => new.link.write_once(key, &call)?.context("the connection broke"),
                false => new.link.write::<()>(key, &call),
            }
            .context("applying the writes that were made meanwhile")
        };
        self.journal.each(part, |source, op, item| {
            let shard = self.shards[source].unwrap_or_else(|| set::shard_of(item, count as u32));
            let (op, times) = rewrite(op, item);
            for _ in 0..times {
                record::push(&mut pages[shard], op, item);
            }
            if pages[shard].len() >= most { send(shard, &mut pages[shard]) } else { Ok(()) }
        })?;
        let mut rest = pages.iter_mut().enumerate().filter(|(_, page)| !page.is_empty());
        rest.try_for_each(|(shard, page)| send(shard, page))
    }

    /// Applies the journal from `applied` to its present end.
    fn catch_up(&mut self, applied: &mut u64) -> Result<()> {
        let part = *applied..self.journal.end();
        *applied = part.end;
        self.replay(part, |op, _| (op, 1))
    }

    /// Catches up until little is left, while the other thread goes on draining the records.
    fn draw_level(&mut self, applied: &mut u64) -> Result<()> {
        let (mut least, mut setbacks) = (u64::MAX, 0);
        while let behind @ NEARLY_THERE.. = self.journal.end() - *applied {
            (least, setbacks) = if behind < least { (behind, 0) } else { (least, setbacks + 1) };
            // It gains no more. That is no matter if the swap can take the rest.
            if setbacks == 3 {
                ensure!(behind < 64 * NEARLY_THERE, TOO_FAST);
                break;
            }
            self.catch_up(applied)?;
        }
        Ok(())
    }

    /// The journal before `applied` has been dealt with. Counts the shards that are in their places in `swapped`.
    pub fn run(mut self, mut applied: u64, swapped: &mut usize) -> Result<()> {
        self.draw_level(&mut applied)?;
        let (count, expiry) = (self.places.len(), self.usual_expiry()?);
        let step = if self.new.link.is_cluster() { 1 } else { count };
        for first in (0..count).step_by(step) {
            let mut tries = 0;
            while !self.try_swap(
                first..first + step,
                &mut applied,
                expiry,
                TAIL_BYTES.start * (1 + tries / 2),
            )? {
                tries += 1;
                ensure!(tries < MOST_TRIES, TOO_FAST);
                self.draw_level(&mut applied)?;
            }
            *swapped = first + step;
        }
        if self.outdated.is_empty() {
            return Ok(());
        }
        for key in &self.outdated {
            self.new.link.write::<()>(key, cmd("UNLINK").arg(key))?;
        }
        // The old keys took writes until just now.
        lock(self.keeper).drain_all()?;
        self.catch_up(&mut applied)
    }

    /// The milliseconds that the old set has left, or -1. A key that takes the place of none gets that expiry.
    fn usual_expiry(&mut self) -> Result<i64> {
        for key in self.places.iter().map(|(key, _)| key).chain(&self.outdated) {
            if let left @ -1.. = self.new.link.read(key, cmd("PTTL").arg(key))? {
                return Ok(left);
            }
        }
        Ok(-1)
    }

    /// Returns `false` if more than `tail` bytes of writes came in while the swap was on its way.
    fn try_swap(
        &mut self,
        shards: Range<usize>,
        applied: &mut u64,
        expiry: i64,
        tail: usize,
    ) -> Result<bool> {
        // The lock keeps the other thread from moving the cursors.
        let (mut keeper, places) = (lock(self.keeper), self.places[shards.clone()].to_vec());
        let old_seed = facts::of(&mut self.new.link, &places[0].0).ok().and_then(|old| old.seed);
        keeper.renew_if_due()?;
        places.iter().try_for_each(|&(_, record)| keeper.drain(record..record + 1))?;
        self.catch_up(applied)?;
        interrupt::check()?;

        let mut call = script(&[APPLY, include_str!("swap.lua")]);
        call.arg(2 * places.len());
        for ((key, _), temporary) in places.iter().zip(&self.new.keys[shards.clone()]) {
            call.arg(key).arg(temporary);
        }
        call.arg(self.new.kind().family()).arg(&*TOKEN).arg(tail.min(TAIL_BYTES.end)).arg(expiry);
        call.arg(places.iter().map(|&(_, record)| keeper.records[record].cursor).collect::<Vec<_>>());
        let key = &places[0].0;
        let is_done =
            match self.new.link.write_once(key, &call).with_context(|| format!("swapping {key} in"))? {
                Some(is_done) => is_done,
                None => self.has_swapped(shards.start, old_seed).context(InDoubt(key.clone()))?,
            };
        for (shard, (key, record)) in shards.zip(places).filter(|_| is_done) {
            (keeper.records[record].cursor, self.new.keys[shard]) = (None, key);
        }
        Ok(is_done)
    }

    /// Whether a swap whose reply was lost has run.
    fn has_swapped(&mut self, shard: usize, old_seed: Option<u64>) -> Result<bool> {
        let (key, seed) = (&self.places[shard].0, self.new.facts()[shard].seed);
        let (link, temporary) = (&mut self.new.link, &self.new.keys[shard]);
        if link.read(temporary, cmd("EXISTS").arg(temporary))? {
            return Ok(false);
        }
        // The temporary key may also have gone with a restart.
        let is_new = seed.is_some() && seed != old_seed && facts::of(link, key)?.seed == seed;
        ensure!(is_new, "the temporary key has gone");
        Ok(true)
    }
}
