//! A few items from each call of a run, which tell at its end whether the set still has the run's changes.
//!
//! A restart from an old file, or a restore of the same set, undoes calls that have succeeded. Counts cannot show
//! that, because others may write to the set too.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::input::batch::Lines;
use crate::set::{Action, Answers, Set};

const ITEMS_A_CALL: usize = 4;
const MOST_BYTES: usize = 4 << 20;

struct Call {
    items: Lines,
    start: Instant,
}

pub struct Witnesses {
    /// Whether the items were added, and so must be present, or removed.
    present: bool,
    by_shard: Vec<Vec<Call>>,
    bytes: usize,
    most_bytes: usize,
}

impl Call {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.items.data().len()
    }
}

impl Witnesses {
    pub fn new(action: Action, shards: u32) -> Self {
        let by_shard = (0..shards).map(|_| Vec::new()).collect();
        Self { present: action == Action::Add, by_shard, bytes: 0, most_bytes: MOST_BYTES }
    }

    /// Notes a call that began at `start`, and changed whether the `changed` items read as present.
    pub fn note(&mut self, shard: usize, items: &Lines, changed: &Answers, start: Instant) {
        let chosen =
            items.iter().zip(changed.iter().by_vals()).filter_map(|(item, changed)| changed.then_some(item));
        let call = Call { items: chosen.take(ITEMS_A_CALL.min(changed.count_ones())).collect(), start };
        self.bytes += call.bytes();
        self.by_shard[shard].push(call);
        if self.bytes > self.most_bytes {
            for calls in &mut self.by_shard {
                *calls = std::mem::take(calls).into_iter().step_by(2).collect();
            }
            self.bytes = self.by_shard.iter().flatten().map(Call::bytes).sum();
            self.most_bytes = MOST_BYTES.max(2 * self.bytes);
        }
    }

    pub fn verify(&self, name: &str, set: &mut dyn Set) -> Result<()> {
        let kind = set.kind();
        let lasts = kind.window().map_or(u64::MAX, |seconds| seconds.get().into());
        for (shard, calls) in self.by_shard.iter().enumerate().filter(|(_, calls)| !calls.is_empty()) {
            let answers =
                set.apply(Action::Check, shard, &calls.iter().flat_map(|call| call.items.iter()).collect())?;
            let mut answers = answers.into_iter();
            for Call { items, start } in calls {
                let wrong =
                    answers.by_ref().take(items.len()).filter(|&present| present != self.present).count();
                // Another writer may have changed one back.
                let allowed = if kind.can_delete() { items.len() / 2 } else { 0 };
                ensure!(
                    wrong <= allowed || start.elapsed().as_secs() >= lasts,
                    "{name} has lost some of this run's changes, as after a restart from an old file or a restore; {}",
                    if set.kind().counts_repeats() { "rebuild it" } else { "send the file again" }
                );
            }
        }
        Ok(())
    }
}
