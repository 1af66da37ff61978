//! `bloomline check`.

use std::io::Write;

use anyhow::Result;

use crate::input::Input;
use crate::input::batch::Batch;
use crate::report::{self, counted};
use crate::set::{Action, Answers, Set};

pub fn run(set: &mut dyn Set, input: &Input, absent: bool) -> Result<()> {
    let (mut batches, mut printed, mut text) =
        (input.batches("Checking", Batch::new(set.shards(), true)), 0, Vec::new());
    while let Some(batch) = batches.next().transpose()? {
        let mut answers = vec![Answers::new(); batch.shards.len()];
        for (shard, items) in batch.parts() {
            answers[shard] = set.apply(Action::Check, shard, items)?;
        }
        let mut answers: Vec<_> = answers.iter().map(|it| it.iter()).collect();
        text.clear();
        text.extend_from_slice(batch.header());
        for (shard, row) in batch.rows() {
            if answers[shard].next().is_some_and(|present| *present != absent) {
                text.extend_from_slice(row);
                printed += 1;
            }
        }
        batches.quietly(|| std::io::stdout().write_all(&text))?;
    }
    let (totals, verdict) = (batches.totals(), if absent { "absent" } else { "probably present" });
    report::say(format_args!(
        "{}, {printed} of them {verdict}{}",
        counted(totals.items, "item"),
        totals.remark()
    ));
    Ok(())
}
