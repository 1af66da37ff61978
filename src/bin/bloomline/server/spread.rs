//! The number of shards that suits a cluster: each key can be moved, and no primary has much more than its share.

use std::collections::HashMap;

use anyhow::{Context, Result};
use redis::cmd;

use super::{Link, create};
use crate::args::MOST_SHARDS;
use crate::shape::Shape;
use crate::{report, set};

/// The server's default for `proto-max-bulk-len`.
const LONGEST_MIGRATION: u64 = 512 << 20;
const MOST_SHARE: f64 = 1.25;

struct Judge<'a> {
    link: &'a mut Link,
    name: &'a str,
    shape: Shape,
    longest: u64,
}

impl<'a> Judge<'a> {
    fn new(link: &'a mut Link, name: &'a str, shape: &Shape) -> Self {
        // Hosted servers often hide CONFIG.
        let setting =
            link.read::<HashMap<String, u64>>(name, cmd("CONFIG").arg("GET").arg("proto-max-bulk-len"));
        let longest = setting.ok().and_then(|it| it.into_values().next()).unwrap_or(LONGEST_MIGRATION);
        Self { link, name, shape: shape.clone(), longest }
    }

    fn key_bytes(&mut self, shards: u32) -> Result<u64> {
        self.shape.shards = shards;
        let plan =
            cmd(&format!("{}.PLAN", self.shape.kind.family())).arg(create::arguments(&self.shape)).clone();
        let plan: HashMap<String, Option<f64>> = self.link.read(self.name, &plan)?;
        Ok(plan.get("Size at capacity").copied().flatten().unwrap_or_default() as u64)
    }

    /// The keys of each primary, if some primary has too many.
    fn uneven(&self, shards: u32) -> Option<Vec<usize>> {
        let counts = self.link.topology.spread(&set::keys(self.name, shards));
        let most = MOST_SHARE * f64::from(shards) / counts.len() as f64;
        counts.iter().any(|&count| count as f64 > most).then_some(counts)
    }

    /// The least number from `from` on that suits.
    fn least(&mut self, from: u32) -> Result<Option<u32>> {
        let (mut too_few, mut enough) = (from - 1, MOST_SHARDS);
        while too_few + 1 < enough {
            let middle = too_few.midpoint(enough);
            *(if self.key_bytes(middle)? <= self.longest { &mut enough } else { &mut too_few }) = middle;
        }
        // A hash tag in the name puts all shards in one slot, so the search has to end.
        Ok((enough..=MOST_SHARDS).take(1024).find(|&shards| self.uneven(shards).is_none()))
    }
}

/// With `auto`, gives the shape the least number of shards that suits. Otherwise, says if its own does not.
pub fn fit(link: &mut Link, name: &str, shape: &mut Shape, auto: bool) -> Result<()> {
    if !auto && !link.is_cluster() {
        return Ok(());
    }
    let (mut judge, shards) = (Judge::new(link, name, shape), shape.shards);
    if auto {
        shape.shards =
            judge.least(1)?.context("no number of shards spreads evenly; has the name a {hash tag}?")?;
        return Ok(());
    }
    let bytes = judge.key_bytes(shards)?;
    let flaw = match judge.uneven(shards) {
        _ if bytes > judge.longest => format!(
            "each key will take {}, and MIGRATE moves at most {} when the cluster is resharded",
            report::size(bytes),
            report::size(judge.longest)
        ),
        Some(counts) if shards > 1 => format!("the primaries will have {counts:?} of the {shards} shards"),
        _ => return Ok(()),
    };
    let advice = judge.least(shards)?.map(|better| format!("; --shards {better} would do"));
    report::say(format_args!("warning: {flaw}{}", advice.unwrap_or_default()));
    Ok(())
}
