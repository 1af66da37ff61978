//! Replacing a set while it takes writes.
//!
//! 1. The server records the writes to the set's keys, and a thread moves them into a journal here.
//! 2. The new filters are filled under temporary keys.
//! 3. The journal is applied to them until little is left.
//! 4. A script applies the rest and renames them. It swaps all shards of one server, or one shard of a cluster.

mod doubts;
mod journal;
mod keeper;
mod swap;

use std::collections::HashSet;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bloomline::base::record::{LEASE, Op};
use redis::ToRedisArgs;

pub use self::doubts::Doubts;
use self::journal::Journal;
use self::keeper::{Keeper, lock};
pub use self::swap::InDoubt;
use self::swap::{Swap, script};
use super::{Link, Refusal, RemoteSet, facts};
use crate::interrupt;
use crate::set::{self, Set};

const DRAIN_EVERY: Duration = Duration::from_millis(100);

pub struct Rebuild {
    name: String,
    link: Link,
    keeper: Arc<Mutex<Keeper>>,
    journal: Arc<Journal>,
    /// The thread that drains the records. It ends on an error, or when the sender is dropped.
    thread: Option<(mpsc::Sender<()>, JoinHandle<Result<()>>)>,
    /// The journal up to here is of writes that the export may have seen.
    mark: u64,
    /// How many of the first shards are in their places.
    pub swapped: usize,
}

impl Rebuild {
    pub fn new(link: &Link, name: &str, family: &'static str) -> Result<Self> {
        let journal = Arc::new(Journal::new()?);
        let keeper = Arc::new(Mutex::new(Keeper::new(link.another(), family, journal.clone())));
        let (shared, (sender, stop)) = (keeper.clone(), mpsc::channel());
        let thread = std::thread::spawn(move || {
            while stop.recv_timeout(DRAIN_EVERY) == Err(RecvTimeoutError::Timeout) {
                let mut keeper = lock(&shared);
                keeper.renew_if_due().and_then(|()| keeper.drain_all())?;
            }
            Ok(())
        });
        let (name, link) = (name.into(), link.another());
        Ok(Self { name, link, keeper, journal, thread: Some((sender, thread)), mark: 0, swapped: 0 })
    }

    /// Records the writes to the set's keys for this number of shards, if that has not begun yet.
    pub fn record(&mut self, shards: u32) -> Result<()> {
        let mut keeper = lock(&self.keeper);
        let known: HashSet<_> = keeper.records.iter().map(|record| record.key.clone()).collect();
        set::keys(&self.name, shards)
            .into_iter()
            .filter(|key| !known.contains(key))
            .try_for_each(|key| keeper.start_record(key))
    }

    /// Fails as soon as the rebuild cannot succeed.
    pub fn check(&mut self) -> Result<()> {
        interrupt::check()?;
        match self.thread.take_if(|(_, thread)| thread.is_finished()) {
            Some((_, thread)) => thread.join().ok().context("the writes could not be recorded")?,
            None => Ok(()),
        }
    }

    pub fn wait(&mut self, time: Duration) -> Result<()> {
        let start = Instant::now();
        while start.elapsed() < time {
            self.check()?;
            std::thread::sleep(time.saturating_sub(start.elapsed()).min(DRAIN_EVERY));
        }
        Ok(())
    }

    /// Whether a record has been lost, so that a failure is worth a new try.
    pub fn has_lost_a_record(&self) -> bool {
        let mut keeper = lock(&self.keeper);
        interrupt::check().is_ok()
            && keeper.drain_all().is_err_and(|error| Refusal::of(&error) == Some(Refusal::NoRecord))
    }

    /// Notes that the export has seen none of the writes from now on.
    pub fn mark(&mut self) -> Result<()> {
        lock(&self.keeper).drain_all().map(|()| self.mark = self.journal.end())
    }

    /// Makes the temporary key for a shard, with a command that is given the key and then `arguments`.
    pub fn create(&mut self, key: &str, command: &str, arguments: impl ToRedisArgs) -> Result<String> {
        self.check()?;
        // A key of another type is never overwritten.
        facts::family(&mut self.link, key)?;
        let (temporary, mut create) = (self.link.temporary_name(key), script(&[include_str!("create.lua")]));
        lock(&self.keeper).temporaries.push(temporary.clone());
        create.arg(1).arg(&temporary).arg(LEASE.as_millis() as u64).arg(command).arg(arguments);
        self.link.write::<()>(&temporary, &create).with_context(|| format!("creating {key}"))?;
        Ok(temporary)
    }

    /// Calls `load` for each pass over the export. It has to load the items that the doubts admit.
    pub fn load(
        &mut self,
        new: &mut RemoteSet,
        mut load: impl FnMut(&mut Self, &mut RemoteSet, &mut Doubts) -> Result<()>,
    ) -> Result<()> {
        let mut writes = 0;
        self.journal.each(0..self.mark, |_, _, _| {
            writes += 1;
            Ok(())
        })?;
        for mut doubts in Doubts::passes(writes) {
            self.journal.each(0..self.mark, |_, op, item| {
                doubts.note(op, item);
                Ok(())
            })?;
            load(self, new, &mut doubts)?;
            Swap::new(&self.name, &self.keeper, &self.journal, new)
                .replay(0..self.mark, |_, item| (Op::Add, doubts.take(item)))?;
        }
        Ok(())
    }

    /// Puts the set under the temporary keys in its place.
    pub fn swap(&mut self, new: &mut RemoteSet) -> Result<()> {
        self.check()?;
        Swap::new(&self.name, &self.keeper, &self.journal, new).run(self.mark, &mut self.swapped)?;
        // A failover may have brought an old shard back since.
        new.finish()
    }
}

impl Drop for Rebuild {
    /// The keeper cleans up when the thread has let go of it too.
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.thread.take() {
            drop(sender);
            drop(thread.join());
        }
    }
}
