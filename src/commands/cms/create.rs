//! CMS.INITBYDIM and CMS.INITBYPROB.

use crate::base::error::{Error, Result};
use crate::base::parse;
use crate::commands::sketches::{self, DEPTH, WIDTH, integer};
use crate::commands::syntax::KEY;
use crate::host::{Access, Arg, Call, Change, Command, Part, PartKind, Replicate, Reply};
use crate::sketch::count_min::{self, CELL_BYTES, CountMin};
use crate::sketch::grid::Size;

pub(super) fn commands() -> Vec<Command> {
    vec![
        Command::new("cms.initbydim", Access::Grow, by_dimensions)
            .takes([KEY, WIDTH, DEPTH])
            .fast()
            .about(c"Creates a count-min sketch of a given size.", c"O(1)"),
        Command::new("cms.initbyprob", Access::Grow, by_probability)
            .takes([KEY, Part::new(c"error", PartKind::Double), Part::new(c"probability", PartKind::Double)])
            .fast()
            .about(c"Creates a count-min sketch for a given error.", c"O(1)"),
    ]
}

fn by_dimensions<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let positive =
        |arg, error| integer(arg).filter(|&it| it > 0).map(|it| it as u64).ok_or(Error::Message(error));
    let [key, width, depth] = call.args() else { return Err(Error::Arity) };
    create(call, key, || {
        Ok(Size {
            width: positive(width, "CMS: invalid width")?,
            depth: positive(depth, "CMS: invalid depth")?,
        })
    })
}

fn by_probability<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let fraction = |arg: &Arg, error| {
        parse::double(arg.bytes()).filter(|&it| it > 0.0 && it < 1.0).ok_or(Error::Message(error))
    };
    let [key, error, probability] = call.args() else { return Err(Error::Arity) };
    create(call, key, || {
        Ok(count_min::size_for(
            fraction(error, "CMS: invalid overestimation value")?,
            fraction(probability, "CMS: invalid prob value")?,
        ))
    })
}

fn create(call: &mut Call, key: &Arg, size: impl FnOnce() -> Result<Size>) -> Result<Reply<'static>> {
    let mut slot = sketches::vacant::<CountMin>(call, key, Error::Message("CMS: key already exists"))?;
    let size = size()?;
    if size.width.checked_mul(size.depth).is_none_or(|cells| cells > i64::MAX as u64) {
        return Err(Error::Message("CMS: invalid init arguments"));
    }
    size.bytes(CELL_BYTES).ok_or(Error::Refused("CMS: Insufficient memory to create the key"))?;
    sketches::check_depth(&slot, size.depth)?;
    slot.store(CountMin::new(size, &slot.server())?);
    slot.commit(Change::new(Replicate::Verbatim, &[c"cms.init"]));
    Ok(Reply::Ok)
}
