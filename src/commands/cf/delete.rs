//! CF.DEL, CF.MDEL, CF.BULKDEL and CF.COMPACT.

use std::ffi::CStr;

use super::options::CfOptions;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::commands::filter::items::Items;
use crate::commands::filter::{bulk, record};
use crate::commands::syntax::{ITEM, KEY, non_empty};
use crate::host::{Access, Arg, Call, Change, Command, Replicate, Reply, Slot, records};
use crate::sketch::filter::batch::{Answers, Outcome};
use crate::sketch::filter::cf::DeletableFilter;

const DELETE_EVENT: &CStr = c"cuckoo.del";
const NOT_FOUND: Error = Error::Missing("Not found");

pub(super) fn commands() -> Vec<Command> {
    vec![
        Command::new("cf.del", Access::Shrink, del)
            .takes([KEY, ITEM])
            .fast()
            .about(c"Takes one copy of an item out. The item must have been added.", c"O(layers)"),
        Command::new("cf.mdel", Access::Shrink, mdel)
            .takes([KEY, ITEM.repeated()])
            .fast()
            .about(c"Takes one copy of each item out. The items must have been added.", c"O(items * layers)"),
        Command::new("cf.bulkdel", Access::Shrink, bulk_del)
            .takes([KEY])
            .takes(bulk::ending())
            .about(c"Takes out the lines or records of one string.", c"O(items * layers)"),
        Command::new("cf.compact", Access::Shrink, compact).takes([KEY]).about(
            c"Drops the layers that a filter no longer needs.",
            c"O(layers), or O(bytes) in RedisBloom's format",
        ),
    ]
}

#[inline(always)]
fn commit(slot: Slot<DeletableFilter>, deleted: &Outcome) {
    if deleted.changed {
        slot.commit(Change { resized: deleted.resized, ..Change::new(Replicate::Verbatim, &[DELETE_EVENT]) });
    }
}

#[inline(always)]
fn del<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, item] = call.args() else { return Err(Error::Arity) };
    if records::any_open() {
        return Ok(Reply::Bool(delete(call, key, Items::Args(std::slice::from_ref(item)))?[0]));
    }
    let item = item.bytes();
    let mut slot = call.write_for::<DeletableFilter>(key, item)?;
    let deleted = slot.value()?.ok_or(NOT_FOUND)?.delete_one(item);
    commit(slot, &deleted);
    Ok(Reply::Bool(deleted.changed))
}

fn mdel<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, items @ ..] = call.args() else { return Err(Error::Arity) };
    let items = Items::Args(non_empty(items)?);
    Ok(Reply::Answers(delete(call, key, items)?, None))
}

fn bulk_del<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let (key, options, bulk) = bulk::arguments_without_adding::<CfOptions>(call.args())?;
    Ok(options.reply(&bulk, &delete(call, key, Items::Bulk(bulk))?))
}

fn delete(call: &mut Call, key: &Arg, items: Items) -> Result<Answers> {
    let outcome = delete_and_commit(call.write(key)?, items);
    if records::any_open() {
        let server = *call.server();
        let filter = outcome.as_ref().map(|_| call.read::<DeletableFilter>(key).ok().flatten());
        record::note_deletion(server, key, items, filter);
    }
    outcome
}

fn delete_and_commit(mut slot: Slot<DeletableFilter>, items: Items) -> Result<Answers> {
    let server = slot.server();
    let filter = slot.value()?.ok_or(NOT_FOUND)?;
    if let Items::Bulk(bulk) = items
        && !server.is_replay()
    {
        bulk.check_limit(Some(&*filter), 0)?;
    }
    let mut answers = Answers::new();
    let deleted = items.write(&mut answers, |items, answers| filter.delete_batch(items, answers));
    commit(slot, &deleted);
    Ok(answers)
}

fn compact<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key] = call.args() else { return Err(Error::Arity) };
    let mut slot = call.write::<DeletableFilter>(key)?;
    if slot.value()?.ok_or(Error::Missing("Cuckoo filter was not found"))?.compact() {
        slot.commit(Change::new(Replicate::Verbatim, &[c"cuckoo.compact"]));
    }
    Ok(Reply::Ok)
}
