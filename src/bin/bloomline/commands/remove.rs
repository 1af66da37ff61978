//! `bloomline remove`.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use xxhash_rust::xxh3::xxh3_64;

use crate::input::Input;
use crate::input::batch::Batch;
use crate::interrupt;
use crate::report::{self, counted};
use crate::set::{Action, Set};
use crate::witnesses::Witnesses;

/// Repeats within a list are looked for among this many of its first items.
const MOST_REMEMBERED: usize = 1_600_000;

pub fn run(name: &str, set: &mut dyn Set, mut input: Input, force: bool) -> Result<()> {
    let kind = set.kind();
    ensure!(
        kind.can_delete(),
        "{name} is {kind}, so nothing can be removed from it; rebuild it with add --replace --distinct"
    );
    if kind.counts_repeats() && !force {
        input = input.spool(interrupt::check)?;
        refuse_strangers(name, set, &input)?;
    } else {
        input.count()?;
    }
    let mut batches = input.batches("Removing", Batch::new(set.shards(), false));
    let (mut witnesses, mut removed, mut left) = (Witnesses::new(Action::Remove, set.shards()), 0, 0);
    let mut remove_all = || {
        for batch in &mut batches {
            for (shard, items) in batch?.parts() {
                let found = set.apply(Action::Remove, shard, items)?;
                removed += found.count_ones() as u64;
                let gone = !set.apply(Action::Check, shard, items)? & &found;
                left += found.count_ones() - gone.count_ones();
                witnesses.note(shard, items, &gone, Instant::now());
            }
        }
        witnesses.verify(name, set).and_then(|()| set.finish())
    };
    // To run the whole list again would take other items out.
    remove_all().map_err(|error: anyhow::Error| match removed {
        1.. if kind.counts_repeats() => error.context(format!(
            "stopped after {}, which must not be repeated on a server",
            counted(removed, "removal")
        )),
        _ => error,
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
    if removed < totals.items && kind.counts_repeats() {
        let (strangers, rate) = (totals.items - removed, set.facts()[0].current_error);
        report::say(format_args!(
            "warning: the set did not hold {} of the list. Each such item can take a member out in its place, here about {} in \
             all; if that matters, rebuild the set",
            counted(strangers, "item"),
            report::rate(strangers as f64 * rate)
        ));
    }
    Ok(())
}

/// Where the set certainly lacks some items of a list, it probably lacks others that look like members. To remove
/// those would take the members out.
fn refuse_strangers(name: &str, set: &mut dyn Set, input: &Input) -> Result<()> {
    let (mut strangers, mut first, mut listed) = (0, None, HashMap::<u64, u64>::new());
    for batch in input.batches("Checking", Batch::new(set.shards(), false)) {
        for (shard, items) in batch?.parts() {
            for (item, present) in items.iter().zip(set.apply(Action::Check, shard, items)?) {
                let hash = xxh3_64(item);
                let times = listed.get(&hash).map_or(1, |times| times + 1);
                if times > 1 || listed.len() < MOST_REMEMBERED {
                    listed.insert(hash, times);
                }
                // One stranger is enough to refuse, so no more repeats are asked about after that.
                if !present || times > 1 && strangers == 0 && set.copies(shard, item)? < times {
                    strangers += 1;
                    first.get_or_insert_with(|| item.to_vec());
                }
            }
        }
    }
    ensure!(
        strangers == 0,
        "nothing was removed: {name} lacks at least {} of the list, such as {:?}, or holds it less often than it is \
         listed. To remove such items can take members out. Correct the list, or give --force; a --distinct set takes any list",
        counted(strangers, "item"),
        first.unwrap_or_default().as_bstr()
    );
    Ok(())
}
