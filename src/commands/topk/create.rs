//! TOPK.RESERVE.

use crate::base::error::{Error, Result};
use crate::base::parse;
use crate::commands::filter::format;
use crate::commands::sketches::{self, DEPTH, WIDTH};
use crate::commands::syntax::KEY;
use crate::host::Piece::Words;
use crate::host::{Access, Arg, Call, Change, Command, Origin, Part, PartKind, Replicate, Reply};
use crate::sketch::filter::params::Format;
use crate::sketch::grid::Size;
use crate::sketch::top_k::{CELL_BYTES, MAX_K, TopK, TopKParams};

pub(super) fn command() -> Command {
    const SIZES: Part =
        Part::new(c"sizes", PartKind::Block(&[WIDTH, DEPTH, Part::new(c"decay", PartKind::Double)]));
    Command::new("topk.reserve", Access::Grow, reserve)
        .takes([KEY, Part::new(c"topk", PartKind::Integer), SIZES.optional()])
        .fast()
        .about(c"Creates an empty list of the most frequent items.", c"O(k)")
}

fn positive(arg: &Arg, error: &'static str) -> Result<u32> {
    sketches::integer(arg).and_then(|it| it.try_into().ok()).filter(|&it| it > 0).ok_or(Error::Message(error))
}

fn reserve<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let ([key, k, sizes @ ..], 2 | 5) = (call.args(), call.args().len()) else { return Err(Error::Arity) };
    let mut slot = sketches::vacant::<TopK>(call, key, Error::Message("TopK: key already exists"))?;
    let (server, k) = (slot.server(), positive(k, "TopK: invalid k")?);
    let params = match sizes {
        [width, depth, decay] => TopKParams {
            k,
            size: Size {
                width: positive(width, "TopK: invalid width")?.into(),
                depth: positive(depth, "TopK: invalid depth")?.into(),
            },
            decay: parse::double(decay.bytes())
                .filter(|&decay| decay > 0.0 && decay <= 1.0)
                .ok_or(Error::Message("TopK: invalid decay value. must be '<= 1' & '> 0'"))?,
        },
        // Only RedisBloom replicates the command without sizes.
        _ if server.origin() == Origin::Replay || format::chosen() == Format::RedisBloom => {
            TopKParams::redisbloom(k)
        }
        _ => TopKParams::sized_for(k),
    };
    let TopKParams { size, decay, .. } = params;
    size.bytes(CELL_BYTES).ok_or(Error::Refused("ERR Insufficient memory to create topk data structure"))?;
    sketches::check_limit(&slot, "k", k.into(), MAX_K.into())?;
    sketches::check_depth(&slot, size.depth)?;
    slot.store(TopK::new(params, &server)?);
    let words = (sizes.is_empty() && server.has_listeners())
        .then(|| format!("{k} {} {} {decay}", size.width, size.depth));
    let arguments = words.as_ref().map(|words| [slot.name(), Words(words)]);
    let replicate =
        arguments.as_ref().map_or(Replicate::Verbatim, |it| Replicate::Command(c"TOPK.RESERVE", it));
    slot.commit(Change::new(replicate, &[c"topk.reserve"]));
    Ok(Reply::Ok)
}
