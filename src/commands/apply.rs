//! BF.APPLY, which release 0.1.0 wrote to replicas and AOFs for a call that set its key up and added items.

use super::options::{BulkOptions, Options};
use super::some;
use super::split::Bulk;
use super::write::{self, Items};
use crate::error::{Error, Result};
use crate::filter::Blueprint;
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
            Items::Bulk(Bulk::new(data.bytes(), split)?)
        }
        [] => return Err(Error::Arity),
    };
    let mut slot = call.write(key)?;
    let mut options = Options::default();
    options.no_create = true;
    if is(word.bytes(), "HEADER") {
        if slot.any_filter().is_some() {
            return Err(Error::Exists);
        }
        let filter = Blueprint::decode(value.bytes())?.build(&slot.server())?;
        filter.check_whole().or(Err(Error::Damaged("the header is not that of an empty filter")))?;
        slot.store(filter);
    } else if is(word.bytes(), "TIME") {
        options.time = Some(parse::time(value.bytes())?);
    } else {
        return Err(Error::UnknownArgument);
    }
    write::add_all(slot, &options, items).map(|_| Reply::Ok)
}
