//! BF.RESERVE and BF.PLAN, and the creation that the adding commands share.

use super::options::{CAPACITY, ERROR_RATE, Options, RESERVING};
use super::settings;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::commands::syntax::{self, KEY};
use crate::host::Piece::{Bytes, Words};
use crate::host::{
    Access, Arg, Call, Change, Command, Origin, Replicate, Reply, Server, note_that_copies_may_differ,
};
use crate::sketch::filter::bf::BloomFilter;
use crate::sketch::filter::bf::blueprint::Blueprint;
use crate::sketch::filter::dump::Dump;
use crate::sketch::filter::params::{self, Format, Params};

pub const CREATE_EVENT: &std::ffi::CStr = c"bloom.reserve";

pub(super) fn commands() -> Vec<Command> {
    let description = || [ERROR_RATE, CAPACITY].into_iter().chain(syntax::optional(&RESERVING));
    vec![
        Command::new("bf.reserve", Access::Grow, reserve)
            .takes([KEY])
            .takes(description())
            .fast()
            .about(c"Creates an empty Bloom filter.", c"O(1)"),
        Command::new("bf.plan", Access::Read, plan)
            .takes(description())
            .fast()
            .about(c"Tells what memory BF.RESERVE would take, without taking it.", c"O(1)"),
    ]
}

fn reserve<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, words @ ..] = call.args() else { return Err(Error::Arity) };
    let words = || words.iter().map(Arg::bytes);
    let (server, origin) = (*call.server(), call.server().origin());
    let options = match Options::of_reserve(words()) {
        Err(_) if origin == Origin::Replay => Options::of_replayed_reserve(words()),
        Ok(options) if origin == Origin::Replay => Ok(options.as_redisbloom_read_them()),
        parsed => parsed,
    }?;
    let mut slot = call.write::<BloomFilter>(key)?;
    // The primary had no such key, but a writable replica may have one of its own.
    if slot.any_value().is_some() && origin != Origin::Replay {
        return Err(Error::Exists);
    }
    let filter = new_filter(&options, |_| 0, server, &server)?;
    // The header spells out the seed and every default.
    let (name, header) = (slot.name(), filter.header());
    slot.store(filter);
    slot.commit(Change::new(
        Replicate::Command(BloomFilter::LOAD_COMMAND, &[name, Words("1"), Bytes(&header)]),
        &[CREATE_EVENT],
    ));
    Ok(Reply::Ok)
}

fn plan<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let options = Options::of_reserve(call.args().iter().map(Arg::bytes))?;
    let params = client_params(&options, settings::defaults())?;
    let (blueprint, capacity) = (Blueprint::new(params, call.server())?, params.capacity);
    Ok(Reply::Map(vec![
        (c"Size", Reply::Integer(blueprint.size())),
        (c"Size at capacity", Reply::Integer(blueprint.steady_size())),
        (c"Bits per item", Reply::Double(blueprint.steady_size() as f64 * 8.0 / capacity as f64)),
        (c"Next growth size", blueprint.next_step().map_or(Reply::Null, Reply::Integer)),
    ]))
}

fn client_params(options: &Options, defaults: Params) -> Result<Params> {
    let params = options.params(defaults);
    params::check_error_floor(params.error).map(|_| params)
}

/// The filter that a write creates. Unless the options have a capacity, it has room for the `items`
/// that the call brings.
pub(super) fn new_filter(
    options: &Options,
    items: impl Fn(Format) -> u64,
    server: Server,
    env: &dyn Env,
) -> Result<BloomFilter> {
    let defaults = settings::defaults();
    let sized = || Params { capacity: defaults.capacity.max(items(defaults.format)), ..defaults };
    let origin = server.origin();
    let params = match origin {
        Origin::Client if server.script_will_run_again() => {
            let params = client_params(options, sized())?;
            note_that_copies_may_differ();
            Params { seed: params.seed.or((params.format == Format::Native).then_some(0)), ..params }
        }
        Origin::Client => client_params(options, sized())?,
        Origin::Replay if options.is_spelt_out() => options.spelt_params(),
        Origin::Replay | Origin::ReplayedScript => {
            note_that_copies_may_differ();
            options.replayed_params(if origin == Origin::Replay { defaults } else { sized() })
        }
    };
    Blueprint::new(params, env)?.build(env)
}
