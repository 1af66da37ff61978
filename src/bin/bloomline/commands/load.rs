//! Adding batches to a set, for `add` and for rebuilds.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::Result;

use crate::input::Totals;
use crate::input::batch::{Batch, Lines};
use crate::report::{self, counted};
use crate::set::{Action, Set};
use crate::witnesses::Witnesses;

pub struct Loader {
    witnesses: Witnesses,
    new: u64,
    /// In a set that counts repeats, how many items were probably there already.
    repeats: Option<u64>,
}

impl Loader {
    pub fn new(set: &dyn Set) -> Self {
        let repeats = set.kind().counts_repeats().then_some(0);
        Self { witnesses: Witnesses::new(Action::Add, set.shards()), new: 0, repeats }
    }

    pub fn add_batch(&mut self, set: &mut dyn Set, batch: &Batch) -> Result<()> {
        batch.parts().try_for_each(|(shard, items)| self.add(set, shard, items))
    }

    pub fn add(&mut self, set: &mut dyn Set, shard: usize, items: &Lines) -> Result<()> {
        let start = Instant::now();
        let new = match &mut self.repeats {
            None => set.apply(Action::Add, shard, items)?,
            Some(repeats) => {
                let (present, mut seen) =
                    (set.apply(Action::Check, shard, items)?, HashSet::with_capacity(items.len()));
                let all = items.iter().zip(present.iter().by_vals());
                *repeats += all.filter(|&(item, present)| !seen.insert(item) || present).count() as u64;
                set.apply(Action::Add, shard, items)?;
                !present
            }
        };
        self.new += new.count_ones() as u64;
        self.witnesses.note(shard, items, &new, start);
        Ok(())
    }

    /// Checks that the set still has what was added, and ends the change.
    pub fn finish(&self, name: &str, set: &mut dyn Set) -> Result<()> {
        self.witnesses.verify(name, set).and_then(|()| set.finish())
    }

    pub fn report(&self, totals: &Totals) {
        let outcome = match self.repeats {
            None => format!("{} of them new", self.new),
            Some(0) => "all of them new".into(),
            Some(repeats) => format!(
                "{repeats} of them probably in the set already (each repeat is counted, and takes one more removal)"
            ),
        };
        report::say(format_args!("{}, {outcome}{}", counted(totals.items, "item"), totals.remark()));
    }
}
