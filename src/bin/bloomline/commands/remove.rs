//! `bloomline remove`.

use anyhow::{Result, ensure};

use crate::input::Input;
use crate::input::batch::Batch;
use crate::report::{self, counted};
use crate::set::{Action, Kind, Set};

pub fn run(name: &str, set: &mut dyn Set, input: &Input) -> Result<()> {
    let kind = set.kind();
    ensure!(
        kind == Kind::Deletable,
        "{name} is {kind}, so nothing can be removed from it; rebuild it with add --replace --deletable"
    );
    input.count()?;
    let (mut batches, mut removed, mut left) =
        (input.batches("Removing", Batch::new(set.shards(), false)), 0, 0);
    let mut remove_all = || {
        for batch in &mut batches {
            for (shard, items) in batch?.parts() {
                let found = set.apply(Action::Remove, shard, items)?;
                removed += found.count_ones() as u64;
                left += (found & set.apply(Action::Check, shard, items)?).count_ones();
            }
        }
        set.finish()
    };
    // To run the whole list again would take other items out.
    remove_all().map_err(|error: anyhow::Error| match removed {
        0 => error,
        _ => error.context(format!(
            "stopped after {}, which must not be repeated on a server",
            counted(removed, "removal")
        )),
    })?;
    let totals = batches.totals();
    let still = match left {
        0 => String::new(),
        _ => format!(
            "; {left} still read as present, because they were added more often than removed or resemble a member"
        ),
    };
    report::say(format_args!(
        "{}, {removed} of them removed{still}{}",
        counted(totals.items, "item"),
        totals.remark()
    ));
    if removed < totals.items {
        let (strangers, rate) = (totals.items - removed, set.facts()[0].current_error);
        report::say(format_args!(
            "warning: the set did not hold {} of the list. Each such item can take a member out in its place, here about {} in \
             all; if that matters, rebuild the set with add --replace",
            counted(strangers, "item"),
            report::rate(strangers as f64 * rate)
        ));
    }
    Ok(())
}
