//! BF.RESERVE and BF.PLAN, and the creation that the adding commands share.

use super::options::{Options, RESERVING};
use super::settings;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::commands::filter::reserve;
use crate::commands::syntax::{self, CAPACITY, ERROR_RATE, KEY};
use crate::host::{Access, Arg, Call, Command, Origin, Reply, Server, note_that_a_script_may_diverge};
use crate::sketch::filter::bf::BloomFilter;
use crate::sketch::filter::bf::blueprint::Blueprint;
use crate::sketch::filter::params::{self, Estimate, Format, Params, REPLAY_SEED};

pub(super) fn commands() -> Vec<Command> {
    let description = || [ERROR_RATE, CAPACITY].into_iter().chain(syntax::optional(&RESERVING));
    vec![
        Command::new("bf.reserve", Access::Grow, reserve)
            .takes([KEY])
            .takes(description())
            .fast()
            .about(c"Creates an empty Bloom filter.", c"O(1)"),
        reserve::plan_command::<BloomFilter>(description()),
    ]
}

#[inline(always)]
fn reserve<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, words @ ..] = call.args() else { return Err(Error::Arity) };
    let words = || words.iter().map(Arg::bytes);
    let replayed = || call.server().origin() == Origin::Replay;
    let options = match Options::of_reserve(words()) {
        Err(_) if replayed() => Options::of_replayed_reserve(words()),
        Ok(options) if words().len() > 2 && replayed() => Ok(options.as_redisbloom_read_them()),
        parsed => parsed,
    }?;
    reserve::reserve::<BloomFilter>(call.write(key)?, &options)
}

pub(super) fn estimate(words: &[Arg], server: Server) -> Result<Estimate> {
    let params = client_params(&Options::of_reserve(words.iter().map(Arg::bytes))?, settings::defaults())?;
    Ok(Blueprint::new(params, &server)?.estimate())
}

#[inline(always)]
fn client_params(options: &Options, defaults: Params) -> Result<Params> {
    let params = options.params(defaults);
    params::check_error_floor(params.error).map(|_| params)
}

/// The filter that a write creates. Unless the options have a capacity, it has room for the `items` that the call
/// brings.
#[inline(always)]
pub(super) fn new_filter(
    options: &Options,
    items: impl Fn(Format) -> u64,
    server: Server,
    env: &dyn Env,
) -> Result<BloomFilter> {
    let defaults = settings::defaults();
    let sized = || Params { capacity: defaults.capacity.max(items(defaults.format)), ..defaults };
    let (origin, runs_again) = (server.origin(), server.script_will_run_again());
    if (origin == Origin::ReplayedScript || runs_again) && options.is_spelt_out() {
        note_that_a_script_may_diverge();
    }
    let params = match origin {
        // Each run of the script has to arrive at the same bits.
        Origin::Client if runs_again => {
            let params = client_params(options, sized())?;
            Params {
                seed: params.seed.or((params.format == Format::Native).then_some(REPLAY_SEED)),
                ..params
            }
        }
        Origin::Client => client_params(options, sized())?,
        Origin::Replay if options.is_spelt_out() => options.spelt_params(),
        Origin::Replay => options.replayed_params(defaults),
        Origin::ReplayedScript => options.replayed_params(sized()),
    };
    Blueprint::new(params, env)?.build(env)
}
