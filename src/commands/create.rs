//! BF.RESERVE and BF.PLAN, and the creation that the adding commands share.

use super::options::Options;
use crate::error::{Error, Result};
use crate::filter::{Blueprint, Env, Filter, Format, params};
use crate::host::{Arg, Call, Reply, Server, Slot};
use crate::settings;

/// `BF.RESERVE key error capacity [options]`
pub fn reserve<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, words @ ..] = call.args() else { return Err(Error::Arity) };
    let words = || words.iter().map(Arg::bytes);
    let options = match Options::of_reserve(words()) {
        Err(_) if call.server().is_replay() => Options::of_replayed_reserve(words()),
        parsed => parsed,
    }?;
    let mut slot = call.write(key)?;
    if slot.any_filter().is_some() {
        return Err(Error::Exists);
    }
    if_missing(&mut slot, &options).map(|()| Reply::Ok)
}

/// `BF.PLAN error capacity [options]`
pub fn plan<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let options = Options::of_reserve(call.args().iter().map(Arg::bytes))?;
    let blueprint = blueprint(&options, *call.server())?;
    let capacity = options.params(settings::defaults()).capacity;
    Ok(Reply::Map(vec![
        (c"Size", Reply::Integer(blueprint.size())),
        (c"Size at capacity", Reply::Integer(blueprint.steady_size())),
        (c"Bits per item", Reply::Double(blueprint.steady_size() as f64 * 8.0 / capacity as f64)),
        (c"Next growth size", blueprint.next_step().map_or(Reply::Null, Reply::Integer)),
    ]))
}

fn blueprint(options: &Options, server: Server) -> Result<Blueprint> {
    if server.is_replay() {
        return Blueprint::new(options.replayed_params(settings::defaults()), &server);
    }
    let params = options.params(settings::defaults());
    if params.format == Format::RedisBloom {
        params::check_error_floor(params.error)?;
    }
    Blueprint::new(params, &server)
}

/// The filter that a command with these options creates.
pub fn build(options: &Options, server: Server) -> Result<Filter> {
    if options.no_create { Err(Error::NotFound) } else { blueprint(options, server)?.build(&server) }
}

#[inline(always)]
pub fn if_missing(slot: &mut Slot, options: &Options) -> Result<()> {
    if slot.any_filter().is_some() {
        Ok(())
    } else {
        build(options, slot.server()).map(|filter| install(slot, filter))
    }
}

/// Puts a new filter at its key, here and on replicas.
pub fn install(slot: &mut Slot, filter: Filter) {
    slot.replicate_header(&filter.header());
    slot.store(filter);
    slot.announce(c"bloom.reserve");
}
