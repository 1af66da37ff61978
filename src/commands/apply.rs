//! BF.APPLY, which replicas and the AOF get for a call that set its key up and added items.

use super::options::BulkOptions;
use super::split::Bulk;
use super::write::{self, Items, Setup, Verbatim};
use super::{bulk, some};
use crate::error::{Error, Result};
use crate::filter::{Blueprint, Env};
use crate::host::{Arg, Call, Reply};
use crate::parse::{self, is};

/// `BF.APPLY key (HEADER header | TIME milliseconds) (ITEMS item [item ...] | bulk options, data)`
///
/// A client may send it too, as tools that replay an AOF do.
pub fn apply<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, word, value, rest @ ..] = call.args() else { return Err(Error::Arity) };
    let items = match rest {
        [first, items @ ..] if is(first.bytes(), "ITEMS") => Items::Args(some(items)?),
        [options @ .., data] => {
            let split = BulkOptions::parse(some(options)?.iter().map(Arg::bytes))?.split;
            Items::Bulk(options, Bulk::new(data.bytes(), split)?)
        }
        [] => return Err(Error::Arity),
    };
    let mut slot = call.write(key)?;
    let server = slot.server();
    let setup = if is(word.bytes(), "HEADER") {
        if slot.any_filter().is_some() {
            return Err(Error::Exists);
        }
        let filter = Blueprint::decode(value.bytes())?.build(&server)?;
        filter.check_whole().or(Err(Error::Damaged("the header is not that of an empty filter")))?;
        Setup::Create(filter)
    } else if is(word.bytes(), "TIME") {
        let time = parse::time(value.bytes())?;
        // A client's time is not believed: its items are added as of now.
        if server.is_replay() { Setup::Advance(time) } else { Setup::None }
    } else {
        return Err(Error::UnknownArgument);
    };
    if let Items::Bulk(_, data) = items {
        bulk::check_add(&mut slot, &setup, &data)?;
    }
    write::add_all(&mut slot, setup, items, Verbatim::No).map(|_| Reply::Ok)
}
