//! BF.APPLY, which release 0.1.0 wrote to replicas and AOFs for a call that set its key up and added items.

use super::options::{Options, TIME};
use crate::base::error::{Error, Result};
use crate::commands::filter::bulk::BulkOptions;
use crate::commands::filter::items::Items;
use crate::commands::filter::split::Bulk;
use crate::commands::filter::write;
use crate::commands::syntax::{DATA, ITEMS, KEY, non_empty};
use crate::host::{Access, Arg, Call, Command, Part, PartKind, Reply};
use crate::sketch::filter::bf::BloomFilter;
use crate::sketch::filter::bf::blueprint::Blueprint;
use crate::sketch::filter::params;
use crate::sketch::stored::Stored;

const HEADER: Part = DATA.after(c"HEADER");
const AT_TIME: Part = TIME.after(c"TIME");

pub(super) fn commands() -> Vec<Command> {
    let setup = Part::new(c"setup", PartKind::OneOf(&[HEADER, AT_TIME]));
    let argument = Part::new(c"argument", PartKind::String);
    vec![
        Command::new("bf.apply", Access::Grow, apply)
            .takes([KEY, setup, Part::new(c"items-or-option", PartKind::String), argument.repeated()])
            .about(
                c"Creates a filter or moves its window on, and adds items. AOFs of release 0.1.0 hold it.",
                c"O(items * layers)",
            ),
    ]
}

/// A client may send it too, as tools that replay an AOF do.
fn apply<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, word, value, rest @ ..] = call.args() else { return Err(Error::Arity) };
    let items = match rest {
        [first, items @ ..] if ITEMS.matches(first.bytes()) => Items::Args(non_empty(items)?),
        [options @ .., data] => {
            let split = BulkOptions::<Options>::parse(non_empty(options)?.iter().map(Arg::bytes))?.split()?;
            Items::Bulk(Bulk::new(data.bytes(), split)?)
        }
        [] => return Err(Error::Arity),
    };
    let mut slot = call.write::<BloomFilter>(key)?;
    let mut options = Options::default();
    options.no_create = true;
    if HEADER.matches(word.bytes()) {
        if slot.any_value().is_some() {
            return Err(Error::Exists);
        }
        let filter = Blueprint::decode(value.bytes())?.build(&slot.server())?;
        filter.check_whole().or(Err(Error::Damaged("the header is not that of an empty filter")))?;
        slot.store(filter);
    } else if AT_TIME.matches(word.bytes()) {
        options.time = Some(params::parse_time(value.bytes())?);
    } else {
        return Err(Error::UnknownArgument);
    }
    write::add_all(slot, &options, items).map(|_| Reply::Ok)
}
