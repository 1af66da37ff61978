//! CF.RESERVE and CF.PLAN, and the parameters of a filter that a write creates.

use super::options::{CfOptions, RESERVING};
use super::settings;
use crate::base::error::{Error, Result};
use crate::commands::filter::reserve;
use crate::commands::syntax::{self, CAPACITY, KEY};
use crate::host::{Access, Arg, Call, Command, Origin, Reply, Server, note_that_a_script_may_diverge};
use crate::sketch::filter::cf::DeletableFilter;
use crate::sketch::filter::cf_params::CfParams;
use crate::sketch::filter::params::{Format, REPLAY_SEED};

pub(super) fn commands() -> Vec<Command> {
    let description = || [CAPACITY].into_iter().chain(syntax::optional(&RESERVING));
    vec![
        Command::new("cf.reserve", Access::Grow, reserve)
            .takes([KEY])
            .takes(description())
            .fast()
            .about(c"Creates an empty filter that can delete.", c"O(1)"),
        reserve::plan_command::<DeletableFilter>(description()),
    ]
}

fn reserve<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, words @ ..] = call.args() else { return Err(Error::Arity) };
    let words = words.iter().map(Arg::bytes);
    // Our own primaries send a header instead, so a replayed one is RedisBloom's.
    let options = match call.server().origin() {
        Origin::Replay => CfOptions::of_replayed_reserve(&Vec::from_iter(call.args().iter().map(Arg::bytes))),
        Origin::Client | Origin::ReplayedScript => CfOptions::of_reserve(words),
    }?;
    reserve::reserve::<DeletableFilter>(call.write(key)?, &options)
}

pub(super) fn params_for(
    options: &CfOptions,
    items: impl Fn(Format) -> u64,
    server: Server,
) -> Result<CfParams> {
    let defaults = settings::defaults();
    let sized = || CfParams { capacity: defaults.capacity.max(items(defaults.format)), ..defaults };
    // A filter that a replay creates from our settings has to take every item that the first one took.
    let growing =
        |defaults: CfParams| CfParams { expansion: defaults.expansion.max(1), ..options.fitting(defaults) };
    let with_fixed_seed = |params: CfParams| {
        if params.seed.is_some() {
            note_that_a_script_may_diverge();
        }
        CfParams { seed: params.seed.or((params.format == Format::Native).then_some(REPLAY_SEED)), ..params }
    };
    match server.origin() {
        Origin::Client if server.script_will_run_again() => options.params(sized()).map(with_fixed_seed),
        Origin::Client => options.params(sized()),
        Origin::Replay if options.is_spelt_out() => options.params(CfParams::DEFAULT),
        // RedisBloom's deletions are safe only on the same fingerprints.
        Origin::Replay => {
            options.params(CfParams { format: Format::RedisBloom, ..growing(defaults) }).map(with_fixed_seed)
        }
        Origin::ReplayedScript => {
            let format = if options.need_native() { Format::Native } else { defaults.format };
            options.params(CfParams { format, ..growing(sized()) }).map(with_fixed_seed)
        }
    }
}
