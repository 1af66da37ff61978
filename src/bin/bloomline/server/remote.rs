//! Asking and changing a set on a server.

use std::cmp::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use redis::{Cmd, cmd};

use super::{Link, Refusal, facts};
use crate::input::batch::Lines;
use crate::report::counted;
use crate::set::{Action, Answers, Facts, Set};

/// So many items hold the server up only briefly, even if each touches memory for the first time.
const SMALL_CALL: usize = 1000;
/// How long the server's word on a filter's room and memory is believed.
const CALM: Duration = Duration::from_millis(100);

pub struct RemoteSet {
    pub link: Link,
    pub keys: Vec<String>,
    facts: Vec<Facts>,
    /// For each shard, until when large calls are taken to be safe, and for how many more adds.
    calm: Vec<(Instant, u64)>,
    /// Items that a broken connection may have added twice.
    doubtful: u64,
}

impl RemoteSet {
    pub fn open(mut link: Link, keys: Vec<String>) -> Result<Self> {
        let facts: Vec<_> = keys.iter().map(|key| facts::of(&mut link, key)).collect::<Result<_>>()?;
        if let Some(odd) = facts.iter().position(|it| it.kind != facts[0].kind) {
            bail!("{} is {}, but {} is {}", keys[0], facts[0].kind, keys[odd], facts[odd].kind);
        }
        Ok(Self { link, calm: vec![(Instant::now(), 0); keys.len()], keys, facts, doubtful: 0 })
    }

    /// Whether a call could touch much memory that the server has not populated yet, which would hold its
    /// other clients up. That includes a layer which the call itself makes.
    fn could_stall(&mut self, action: Action, shard: usize, items: usize) -> Result<bool> {
        let (family, key, (until, room)) = (self.kind().family(), &self.keys[shard], &mut self.calm[shard]);
        let adds = if action == Action::Add { items as u64 } else { 0 };
        if items > SMALL_CALL && (Instant::now() >= *until || adds > *room) {
            let now = facts::parse(family, self.link.read(key, &facts::command(family, key))?)?;
            (*until, *room) = (Instant::now(), now.capacity.saturating_sub(now.items));
            if adds > *room || facts::is_populating(&mut self.link, key)? {
                return Ok(true);
            }
            *until += CALM;
        }
        *room = room.saturating_sub(adds);
        Ok(false)
    }

    fn apply_in_halves(&mut self, action: Action, shard: usize, items: &Lines) -> Result<Answers> {
        let [first, second] = items.halves();
        let mut answers = self.apply(action, shard, &first)?;
        answers.extend_from_bitslice(&self.apply(action, shard, &second)?);
        Ok(answers)
    }

    /// A filter that counts repeats must not get a call twice. If the reply is lost, the copies of a few of the
    /// call's own items tell whether it ran. The filter's total would not, since others may write to it.
    fn change_once(&mut self, action: Action, shard: usize, command: &Cmd, items: &Lines) -> Result<Vec<u8>> {
        let (key, last) = (self.keys[shard].clone(), items.len() - 1);
        let chosen: Vec<_> = items
            .iter()
            .enumerate()
            .filter(|(at, _)| [0, last / 2, last].contains(at))
            .map(|(_, item)| item)
            .collect();
        let copies =
            |set: &mut Self| chosen.iter().map(|item| set.copies(shard, item)).collect::<Result<Vec<_>>>();
        let if_it_ran = if action == Action::Add { Ordering::Greater } else { Ordering::Less };
        loop {
            let before = copies(self)?;
            if let Some(bitmap) = self.link.write_once(&key, command)? {
                return Ok(bitmap);
            }
            let pairs = copies(self)?.into_iter().zip(before);
            let mut changes: Vec<_> = pairs
                .filter(|&(_, before)| before > 0 || action == Action::Add)
                .map(|(after, before)| after.cmp(&before))
                .collect();
            changes.dedup();
            match changes[..] {
                [Ordering::Equal] => {}
                [change] if change == if_it_ran => return Ok(vec![u8::MAX; items.len().div_ceil(8)]),
                // A copy too many never makes a member look absent, so an add is repeated.
                _ if action == Action::Add => self.doubtful += items.len() as u64,
                _ => bail!(
                    "the connection broke, and it is not known whether {} ran",
                    counted(items.len() as u64, "removal")
                ),
            }
        }
    }
}

impl Set for RemoteSet {
    fn facts(&self) -> &[Facts] {
        &self.facts
    }

    fn reserved(&mut self) -> Result<Option<u64>> {
        facts::reserved(&mut self.link, &self.keys[0], &self.facts[0])
    }

    fn apply(&mut self, action: Action, shard: usize, items: &Lines) -> Result<Answers> {
        let (key, kind) = (self.keys[shard].clone(), self.kind());
        let (verb, option) = match action {
            Action::Add => ("BULKADD", Some("NOCREATE")),
            Action::Check => ("BULKEXISTS", Some("MUSTEXIST")),
            Action::Remove => ("BULKDEL", None),
        };
        let mut command = cmd(&format!("{}.{verb}", kind.family()));
        command.arg(&key).arg(option).arg("LINES").arg(items.data());
        let reply = match self.could_stall(action, shard, items.len()) {
            Ok(true) => return self.apply_in_halves(action, shard, items),
            Err(error) => Err(error),
            _ if action == Action::Check => self.link.read(&key, &command),
            _ if kind.counts_repeats() => self.change_once(action, shard, &command, items),
            _ => self.link.write(&key, &command),
        };
        let mut answers = match reply {
            Ok(bitmap) => Answers::from_vec(bitmap),
            // A filter of many layers takes fewer items a call.
            Err(error) if Refusal::of(&error) == Some(Refusal::TooManyItems) && items.len() > 1 => {
                return self.apply_in_halves(action, shard, items);
            }
            Err(error) if Refusal::of(&error) == Some(Refusal::NotFound) => {
                bail!("the key {key} has gone; it was deleted or evicted, or has expired")
            }
            Err(error) => {
                // Drop "; the first N items went in", which counts only this call's items.
                let text = format!("{error:#}");
                bail!("stopped partway at {key}: {}", text.split("; the first").next().unwrap_or_default())
            }
        };
        answers.truncate(items.len());
        Ok(answers)
    }

    fn copies(&mut self, shard: usize, item: &[u8]) -> Result<u64> {
        self.link.read(&self.keys[shard], cmd("CF.COUNT").arg(&self.keys[shard]).arg(item))
    }

    fn finish(&mut self) -> Result<()> {
        for (key, before) in self.keys.iter().zip(&self.facts) {
            let seed = facts::of(&mut self.link, key)?.seed;
            ensure!(seed == before.seed, "{key} was replaced meanwhile, so it may lack this run's changes");
        }
        ensure!(
            self.doubtful == 0,
            "every item was added, but the connection broke, so {} may each have a copy too many; a rebuild mends that",
            counted(self.doubtful, "item")
        );
        Ok(())
    }
}
