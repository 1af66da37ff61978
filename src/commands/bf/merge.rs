//! BF.MERGE, and BF.MERGEAT, which is how replicas and the AOF get a merge that depended on the clock.

use super::options::TIME;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::commands::filter::family::FilterFamily;
use crate::commands::syntax::non_empty;
use crate::host::Piece::{Args, Words};
use crate::host::{Access, Arg, Call, Change, Command, Part, PartKind, Replicate, Reply, WriteEnv, records};
use crate::sketch::filter::bf::BloomFilter;
use crate::sketch::filter::bf::blueprint::Blueprint;
use crate::sketch::filter::{Filter, params};

pub(super) fn commands() -> Vec<Command> {
    let keys = [Part::new(c"destination", PartKind::Key), Part::new(c"source", PartKind::Source).repeated()];
    vec![
        Command::new("bf.merge", Access::Grow, merge)
            .takes(keys)
            .about(c"Makes a filter the union of itself and others.", c"O(bytes of all the filters)"),
        Command::new("bf.mergeat", Access::Grow, merge_at).since(c"0.2.0").takes([TIME]).takes(keys).about(
            c"Merges as of a time. Primaries send it to replicas and the AOF.",
            c"O(bytes of all the filters)",
        ),
    ]
}

fn merge<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    merge_as_of(call, call.args(), None)
}

fn merge_at<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [time, _, _, ..] = call.args() else { return Err(Error::Arity) };
    merge_as_of(call, &call.args()[1..], Some(params::parse_time(time.bytes())?))
}

fn merge_as_of(call: &mut Call, keys: &[Arg], time: Option<u64>) -> Result<Reply<'static>> {
    let [key, sources @ ..] = keys else { return Err(Error::Arity) };
    let (sources, env, mut created) = (non_empty(sources)?, WriteEnv::new(*call.server(), time), None);
    let mut slot = call.write::<BloomFilter>(key)?;
    let (destination, sources) = slot.value_and_others(sources, Error::MergeSourceMissing)?;
    let sources: Vec<_> = sources.into_iter().flatten().collect();
    let destination = match destination {
        Some(destination) => destination,
        None => {
            let first = sources.first().ok_or(Error::MergeSourceMissing)?;
            first.check_mergeable()?;
            created.insert(Blueprint::like(first, &env)?.build(&env)?)
        }
    };
    let before = destination.growths();
    let changed = destination.merge(&sources, &env)?;
    let (growths, timed) =
        (destination.growths().saturating_sub(before) as u32, destination.clock().is_some());
    records::spoil(env.server(), key);
    if let Some(union) = created {
        slot.store(union);
    } else if !changed {
        return Ok(Reply::Ok);
    }
    slot.spoil_dumps();
    let time = env.now().to_string();
    let arguments = [Words(&time), Args(keys)];
    let replicate = if timed && env.knows_write_time() {
        Replicate::Command(c"BF.MERGEAT", &arguments)
    } else {
        Replicate::Verbatim
    };
    let events = &[c"bloom.merge", BloomFilter::EVENTS.grow][..1 + usize::from(growths > 0)];
    slot.commit(Change { growths, ..Change::new(replicate, events) });
    Ok(Reply::Ok)
}
