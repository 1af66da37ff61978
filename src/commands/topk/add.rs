//! TOPK.ADD and TOPK.INCRBY.

use smallvec::SmallVec;

use super::MISSING;
use crate::base::error::{Error, Result};
use crate::commands::sketches::{self, INCREMENTS};
use crate::commands::syntax::{ITEM, KEY, non_empty};
use crate::host::{Access, Arg, Call, Change, Command, List, Origin, Replicate, Reply, Slot};
use crate::sketch::stored::Stored;
use crate::sketch::top_k::TopK;

const MOST_UNITS: u32 = 100_000;
const BAD_INCREMENT: Error = Error::Message(
    "TopK: increment must be an integer greater or equal to 0                            and smaller or equal to 100,000",
);

pub(super) fn commands() -> Vec<Command> {
    vec![
        Command::new("topk.add", Access::Grow, add).shows_data().takes([KEY, ITEM.repeated()]).about(
            c"Counts items, and returns those that they push off the list.",
            c"O(items * (depth + log k))",
        ),
        Command::new("topk.incrby", Access::Grow, increment).shows_data().takes([KEY, INCREMENTS]).about(
            c"Counts items several times, and returns those that they push off.",
            c"O(items * (depth + log k))",
        ),
    ]
}

#[inline(always)]
fn add<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, items @ ..] = call.args() else { return Err(Error::Arity) };
    let items = non_empty(items)?.iter();
    count(call.write(key)?, items, std::iter::repeat(1))
}

#[inline(always)]
fn increment<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let (key, pairs) = sketches::increments(call.args())?;
    let server = *call.server();
    let mut slot = call.write::<TopK>(key)?;
    let list = slot.value()?.ok_or(MISSING)?;
    let parse = |[_, units]: &[Arg; 2]| {
        sketches::integer(units)?.try_into().ok().filter(|&units| units <= MOST_UNITS)
    };
    let units: SmallVec<[u32; 16]> = pairs.iter().map_while(parse).collect();
    // RedisBloom applies the pairs before a bad one, and replicates that.
    if units.len() < pairs.len() && server.origin() != Origin::Replay {
        return Ok(Reply::Array(pairs.iter().map(|_| Reply::Error(BAD_INCREMENT)).collect()));
    }
    let items = pairs[..units.len()].iter().map(|[item, _]| item);
    // A replay cannot refuse, so neither can a script that will be replayed whole.
    if !list.is_surely_quick(&units) && server.origin() == Origin::Client && !server.script_will_run_again() {
        list.check_work(items.clone().map(Arg::bytes), &units)?;
    }
    count(slot, items, units.iter().copied())
}

#[inline(always)]
fn count<'a>(
    mut slot: Slot<TopK>,
    items: impl ExactSizeIterator<Item = &'a Arg>,
    units: impl Iterator<Item = u32>,
) -> Result<Reply<'static>> {
    let (server, items) = (slot.server(), items.map(Arg::bytes).collect::<SmallVec<[_; 16]>>());
    let list = slot.value()?.ok_or(MISSING)?;
    list.admit(items.iter().map(|item| item.len()), &server)?;
    let (before, mut pushed_off) = (list.size(), List::with_capacity(items.len()));
    list.add(items.iter().copied(), units, |item| pushed_off.push(item));
    let resized = list.size() != before;
    slot.commit(Change { resized, ..Change::new(Replicate::Verbatim, &[c"topk.add"]) });
    Ok(Reply::Strings(pushed_off))
}
