//! BF.RESERVE and BF.PLAN, and the creation that the adding commands share.

use super::options::Options;
use super::write::{self, Setup};
use crate::error::{Error, Result};
use crate::filter::{Blueprint, Env, params};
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
    let Setup::Create(filter) = if_missing(&mut slot, &options)? else { return Err(Error::Exists) };
    write::set_up_alone(&mut slot, Setup::Create(filter))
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
    params::check_error_floor(params.error)?;
    Blueprint::new(params, &server)
}

/// The filter to create if the key has none. Nothing is stored yet.
#[inline(always)]
pub(super) fn if_missing(slot: &mut Slot, options: &Options) -> Result<Setup> {
    if slot.any_filter().is_some() {
        Ok(Setup::None)
    } else if options.no_create {
        Err(Error::NotFound)
    } else {
        blueprint(options, slot.server())?.build(&slot.server()).map(Setup::Create)
    }
}
