//! Going through the filters of one server.

use anyhow::Result;
use bstr::ByteSlice;
use redis::{Connection, RedisError, Value, cmd};

use crate::args::MOST_SHARDS;
use crate::interrupt;
use crate::server::{Refusal, facts, patiently, reason};
use crate::set::Facts;

/// The keys that one SCAN looks at.
const STEP: u32 = 1000;

/// A filter, as one of the shards of a set.
pub struct Shard<'a> {
    pub name: &'a [u8],
    pub shards: u32,
    pub index: u32,
    /// `None` if it is half-loaded.
    pub facts: Option<Facts>,
}

/// The name of a key's set, its number of shards, and the key's index among them.
fn split(key: &[u8]) -> (&[u8], u32, u32) {
    let shard = || {
        let (name, suffix) = key.rsplit_once_str(":")?;
        let (index, shards) = suffix.to_str().ok()?.split_once("-of-")?;
        Some((name, shards.parse().ok()?, index.parse().ok()?))
            .filter(|&(_, shards, index)| (2..=MOST_SHARDS).contains(&shards) && index < shards)
    };
    shard().unwrap_or((key, 1, 0))
}

/// Visits the shards of the sets whose names match. A key may be visited twice.
pub fn scan(connection: &mut Connection, pattern: Option<&str>, mut visit: impl FnMut(Shard)) -> Result<()> {
    let Some(pattern) = pattern else { return scan_keys(connection, "*", &mut visit) };
    scan_keys(connection, pattern, &mut |it| {
        if it.shards == 1 {
            visit(it)
        }
    })?;
    let is_literal = !pattern.contains(['*', '?', '[', '\\']);
    scan_keys(connection, &format!("{pattern}:[0-9]*-of-[0-9]*"), &mut |it| {
        if it.shards > 1 && (!is_literal || it.name == pattern.as_bytes()) {
            visit(it);
        }
    })
}

fn scan_keys(connection: &mut Connection, pattern: &str, visit: &mut dyn FnMut(Shard)) -> Result<()> {
    for (type_name, family) in facts::TYPES {
        let mut cursor = Some(0);
        while let Some(from) = cursor {
            interrupt::check()?;
            let step =
                cmd("SCAN").arg(from).arg(("MATCH", pattern, "COUNT", STEP, "TYPE", type_name)).clone();
            let (next, mut keys): (u64, Vec<Vec<u8>>) = patiently(|| step.query(connection))?;
            cursor = (next > 0).then_some(next);
            keys.retain(|key| !key.contains_str(":bloomline-tmp:"));
            let mut questions = redis::pipe();
            keys.iter().for_each(|key| _ = questions.add_command(facts::command(family, key)));
            let replies: Vec<Value> =
                if keys.is_empty() { Vec::new() } else { questions.ignore_errors().query(connection)? };
            for (key, reply) in keys.iter().zip(replies) {
                let facts = match reply.extract_error() {
                    Ok(reply) => Some(facts::parse(family, reply)?),
                    Err(error) if Refusal::of(&reason(&error)) == Some(Refusal::HalfLoaded) => None,
                    Err(error) if is_not_there(&error) => continue,
                    Err(error) => return Err(reason(&error)),
                };
                let (name, shards, index) = split(key);
                visit(Shard { name, shards, index, facts });
            }
        }
    }
    Ok(())
}

/// Whether the key has gone since the SCAN, or is not this user's to see.
fn is_not_there(error: &RedisError) -> bool {
    matches!(error.code(), Some("MOVED" | "ASK" | "WRONGTYPE"))
        || Refusal::of(&reason(error)) == Some(Refusal::NotFound)
        || error.code() == Some("NOPERM") && error.detail().is_some_and(|text| text.contains("key"))
}
