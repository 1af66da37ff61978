//! BF.RESERVE and BF.PLAN, and the creation that the adding commands share.

use super::options::{Options, RESERVING};
use super::settings;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::commands::filter::reserve;
use crate::commands::syntax::{self, CAPACITY, ERROR_RATE, KEY};
use crate::host::{Access, Arg, Call, Command, Origin, Reply, Server, Slot, note_that_a_script_may_diverge};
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
    let blueprint = Blueprint::new(params, &server)?;
    let (size, full_size) = (blueprint.size(), blueprint.steady_size());
    Ok(Estimate { capacity: params.capacity, size, full_size, next_step: blueprint.next_step() })
}

#[inline(always)]
fn client_params(options: &Options, defaults: Params) -> Result<Params> {
    let params = options.params(defaults);
    params::check_error_floor(params.error).map(|_| params)
}

/// Gives the slot the filter that a write creates. Unless the options have a capacity, it has room for the `items`
/// that the call brings.
#[inline(always)]
pub(super) fn new_filter(
    options: &Options,
    items: impl Fn(Format) -> u64,
    slot: &mut Slot<BloomFilter>,
    env: &dyn Env,
) -> Result<()> {
    let (server, defaults) = (slot.server(), settings::defaults());
    let sized = || Params { capacity: defaults.capacity.max(items(defaults.format)), ..defaults };
    let origin = server.origin();
    if origin == Origin::Client && !server.script_will_run_again() {
        let params = client_params(options, sized())?;
        return BloomFilter::create(
            params,
            env,
            #[inline(always)]
            |filter| slot.store(filter),
        );
    }
    if origin != Origin::Replay && options.is_spelt_out() {
        note_that_a_script_may_diverge();
    }
    let params = match origin {
        Origin::Client => {
            let params = client_params(options, sized())?;
            Params {
                seed: params.seed.or((params.format == Format::Native).then_some(REPLAY_SEED)),
                ..params
            }
        }
        Origin::Replay if options.is_spelt_out() => options.spelt_params(),
        Origin::Replay => options.replayed_params(defaults),
        Origin::ReplayedScript => options.replayed_params(sized()),
    };
    Blueprint::new(params, env)?.build(env).map(|filter| slot.store(filter))
}
