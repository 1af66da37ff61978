//! Creating and changing a set on a server.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use redis::{Cmd, cmd};

use super::staging::Staging;
use super::{Link, Refusal, facts};
use crate::input::batch::Lines;
use crate::report::{self, counted};
use crate::set::{self, Action, Answers, Facts, Kind, Set, Shape};

/// The server's default for `proto-max-bulk-len`.
const LONGEST_MIGRATION: u64 = 512 << 20;
/// So many items hold the server up only briefly, even if each touches memory for the first time.
const SMALL_CALL: usize = 1000;

pub struct RemoteSet {
    pub staging: Staging,
    pub keys: Vec<String>,
    facts: Vec<Facts>,
    /// For each shard, a few of the items that were added last, and when.
    latest: Vec<Option<(Lines, Instant)>>,
    /// How often the connection had broken when the items in `latest` were last checked.
    breaks: u64,
    /// The keys of a replaced set that had another number of shards.
    outdated: Vec<String>,
    /// Items that a broken connection may have added twice, or left in.
    doubtful: u64,
}

impl RemoteSet {
    pub fn open(mut staging: Staging, keys: Vec<String>) -> Result<Self> {
        let facts: Vec<_> =
            keys.iter().map(|key| facts::of(&mut staging.link, key)).collect::<Result<_>>()?;
        if let Some(odd) = facts.iter().position(|it| it.kind != facts[0].kind) {
            bail!("{} is {}, but {} is {}", keys[0], facts[0].kind, keys[odd], facts[odd].kind);
        }
        let latest = vec![None; keys.len()];
        Ok(Self { staging, keys, facts, latest, breaks: 0, outdated: Vec::new(), doubtful: 0 })
    }

    /// Builds a set under temporary keys. `fill` is given the key of each shard in turn. The set takes
    /// the place of the set of `old` shards at [`Set::finish`].
    pub fn stage(
        mut staging: Staging,
        name: &str,
        shards: u32,
        old: Option<u32>,
        mut fill: impl FnMut(&mut Link, &str) -> Result<()>,
    ) -> Result<Self> {
        let outdated = old.filter(|&old| old != shards).map_or(Vec::new(), |old| set::keys(name, old));
        let mut keys = set::keys(name, shards);
        for key in keys.iter().chain(&outdated) {
            // A key of another type is never overwritten.
            facts::family(&mut staging.link, key)?;
        }
        for key in &mut keys {
            crate::interrupt::check()?;
            let temporary = staging.stand_in(key);
            fill(&mut staging.link, &temporary).with_context(|| format!("creating {key}"))?;
            *key = temporary;
        }
        Ok(Self { outdated, ..Self::open(staging, keys)? })
    }

    /// With `replace`, the set stays under temporary keys until it is finished.
    pub fn create(mut link: Link, name: &str, shape: Shape, old: Option<u32>, replace: bool) -> Result<Self> {
        let keys = set::keys(name, shape.shards);
        if link.is_cluster() {
            warn_if_too_large(&mut link, &keys[0], shape)?;
        }
        let reserve =
            |link: &mut Link, key: &str| match link.write(key, &described("RESERVE", Some(key), shape)) {
                // The reply to an earlier try was lost, or another loader was quicker.
                Err(error) if Refusal::of(&error) == Some(Refusal::Exists) => Ok(()),
                outcome => outcome,
            };
        if replace {
            return Self::stage(Staging::new(link), name, shape.shards, old, reserve);
        }
        for (made, key) in keys.iter().enumerate() {
            if let Err(error) = reserve(&mut link, key) {
                keys[..made].iter().try_for_each(|key| link.write(key, cmd("UNLINK").arg(key)))?;
                return Err(error.context(format!("creating {key}")));
            }
        }
        Self::open(Staging::new(link), keys)
    }

    /// If the connection has broken, checks that the items added last are still there. A server that has
    /// restarted from an old file would have lost those.
    fn check_after_break(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.breaks, self.staging.link.breaks) == self.breaks {
            return Ok(());
        }
        let lasts = self.kind().window().map_or(u64::MAX, |seconds| seconds.get().into());
        for (shard, latest) in self.latest.clone().into_iter().enumerate() {
            if let Some((items, time)) = latest
                && !self.apply(Action::Check, shard, &items)?.all()
                && time.elapsed().as_secs() < lasts
            {
                bail!(
                    "the server came back without some of the items of {}; load them again",
                    self.keys[shard]
                );
            }
        }
        Ok(())
    }

    fn items_now(&mut self, shard: usize) -> Result<u64> {
        Ok(facts::of(&mut self.staging.link, &self.keys[shard])?.items)
    }

    /// Whether a call could touch much memory that the server has not populated yet, which would hold its
    /// other clients up. That includes a layer which the call itself makes.
    fn could_stall(&mut self, action: Action, key: &str, items: usize) -> Result<bool> {
        if items <= SMALL_CALL {
            return Ok(false);
        }
        let (family, link) = (self.kind().family(), &mut self.staging.link);
        if action == Action::Add {
            let now = facts::parse(family, link.read(key, &facts::command(family, key))?)?;
            if now.items + items as u64 > now.capacity {
                return Ok(true);
            }
        }
        facts::is_populating(link, key)
    }

    fn apply_in_halves(&mut self, action: Action, shard: usize, items: &Lines) -> Result<Answers> {
        let [first, second] = items.halves();
        let mut answers = self.apply(action, shard, &first)?;
        answers.extend_from_bitslice(&self.apply(action, shard, &second)?);
        Ok(answers)
    }

    /// A deletable filter counts each add and each removal, so a call must not run twice. If its reply is
    /// lost, the filter's count tells whether it ran.
    fn change_once(&mut self, action: Action, shard: usize, command: &Cmd, items: u64) -> Result<Vec<u8>> {
        let key = self.keys[shard].clone();
        loop {
            let (before,): (u64,) = self.staging.link.read(&key, cmd("CF.INFO").arg(&key).arg("ITEMS"))?;
            if let Some(bitmap) = self.staging.link.write_once(&key, command)? {
                return Ok(bitmap);
            }
            let now = self.items_now(shard)?;
            let has_run = if action == Action::Add { now == before + items } else { now + items == before };
            if now != before && !has_run {
                self.doubtful += items;
            }
            // In doubt, repeat an add but not a removal: a copy too many never makes a member look absent.
            if has_run || now != before && action == Action::Remove {
                return Ok(vec![u8::MAX; items.div_ceil(8) as usize]);
            }
        }
    }
}

/// The RESERVE or PLAN command for a shard.
fn described(verb: &str, key: Option<&str>, Shape { kind, error, capacity, .. }: Shape) -> Cmd {
    let mut command = cmd(&format!("{}.{verb}", kind.family()));
    match kind {
        Kind::Deletable => command.arg(key).arg(capacity).arg(error.map(|rate| ("ERROR", rate))),
        _ => command
            .arg(key)
            .arg(error)
            .arg(capacity)
            .arg(kind.window().map(|seconds| ("WINDOW", seconds.get()))),
    };
    command
}

fn warn_if_too_large(link: &mut Link, key: &str, shape: Shape) -> Result<()> {
    let plan: HashMap<String, Option<f64>> = link.read(key, &described("PLAN", None, shape))?;
    let bytes = plan.get("Size at capacity").copied().flatten().unwrap_or_default() as u64;
    // Hosted servers often hide CONFIG.
    let setting = link.read::<HashMap<String, u64>>(key, cmd("CONFIG").arg("GET").arg("proto-max-bulk-len"));
    let limit = setting.ok().and_then(|it| it.into_values().next()).unwrap_or(LONGEST_MIGRATION);
    if bytes > limit {
        let enough = (bytes * u64::from(shape.shards)).div_ceil(limit / 10 * 9);
        report::say(format_args!(
            "warning: each key will take {}, and MIGRATE moves at most {} when the cluster is resharded; --shards {enough} would do",
            report::size(bytes),
            report::size(limit)
        ));
    }
    Ok(())
}

impl Set for RemoteSet {
    fn facts(&self) -> &[Facts] {
        &self.facts
    }

    fn reserved(&mut self) -> Result<Option<u64>> {
        facts::reserved(&mut self.staging.link, &self.keys[0], &self.facts[0])
    }

    fn apply(&mut self, action: Action, shard: usize, items: &Lines) -> Result<Answers> {
        let (key, kind, start) = (self.keys[shard].clone(), self.kind(), Instant::now());
        let verb = match action {
            Action::Add => "BULKADD",
            Action::Check => "BULKEXISTS",
            Action::Remove => "BULKDEL",
        };
        let mut command = cmd(&format!("{}.{verb}", kind.family()));
        command.arg(&key).arg((action == Action::Add).then_some("NOCREATE")).arg("LINES").arg(items.data());
        let reply = match self.could_stall(action, &key, items.len()) {
            Ok(true) => return self.apply_in_halves(action, shard, items),
            Err(error) => Err(error),
            _ if action == Action::Check => self.staging.link.read(&key, &command),
            _ if kind == Kind::Deletable => self.change_once(action, shard, &command, items.len() as u64),
            _ => self.staging.link.write(&key, &command),
        };
        let mut answers = match reply {
            Ok(bitmap) => Answers::from_vec(bitmap),
            // A filter of many layers takes fewer items a call.
            Err(error) if Refusal::of(&error) == Some(Refusal::TooManyItems) && items.len() > 1 => {
                return self.apply_in_halves(action, shard, items);
            }
            Err(error) => {
                // Drop "; the first N items went in", which counts only this call's items.
                let text = format!("{error:#}");
                bail!("stopped partway at {key}: {}", text.split("; the first").next().unwrap_or_default())
            }
        };
        answers.truncate(items.len());
        self.check_after_break()?;
        match action {
            // A key that has gone would call every item absent.
            Action::Check if answers.not_any() => {
                ensure!(
                    self.staging.link.read::<bool>(&key, cmd("EXISTS").arg(&key))?,
                    "the key {key} has gone"
                );
            }
            Action::Add if answers.any() => {
                self.latest[shard] = Some((items.sample(answers.iter().by_vals()), start))
            }
            _ => {}
        }
        Ok(answers)
    }

    fn finish(&mut self) -> Result<()> {
        for (key, before) in self.keys.iter().zip(&self.facts) {
            let seed = facts::of(&mut self.staging.link, key)?.seed;
            ensure!(seed == before.seed, "{key} was replaced meanwhile, so it may lack this run's changes");
        }
        self.check_after_break()?;
        if self.doubtful > 0 {
            let items = counted(self.doubtful, "item");
            report::say(format_args!(
                "warning: the connection broke, so {items} may each have a copy too many in the set"
            ));
        }
        self.staging.swap()?;
        self.outdated.iter().try_for_each(|key| self.staging.link.write(key, cmd("UNLINK").arg(key)))
    }
}
