//! BULKADD and BULKEXISTS: many items in one string, which the server need not parse.

use super::family::{AddOptions, FilterFamily};
use super::items::Items;
use super::split::{Bulk, Split};
use super::write;
use crate::base::error::{Error, Result};
use crate::base::parse;
use crate::commands::syntax::{self, DATA, KEY, non_empty};
use crate::host::{Access, Arg, Call, Command, Part, PartKind, Reply};
use crate::sketch::filter::batch::Answers;

pub(super) fn commands<F: FilterFamily>() -> Vec<Command> {
    vec![
        Command::new(format!("{}.bulkadd", F::PREFIX), Access::Grow, bulk_add::<F>)
            .takes([KEY])
            .takes(syntax::optional(F::Options::KEYWORDS))
            .takes(ending())
            .about(c"Adds the lines or records of one string.", c"O(items * layers)"),
        Command::new(format!("{}.bulkexists", F::PREFIX), Access::Read, bulk_exists::<F>)
            .takes([KEY, MUST_EXIST.optional()])
            .takes(ending())
            .about(c"Looks up the lines or records of one string.", c"O(items * layers)"),
    ]
}

fn bulk_add<'c, F: FilterFamily>(call: &'c mut Call) -> Result<Reply<'c>> {
    let (key, options, bulk) = arguments::<F::Options>(call.args())?;
    if options.must_exist {
        return Err(Error::UnknownArgument);
    }
    let mut slot = call.write::<F>(key)?;
    if slot.value()?.is_none() && !options.adding.no_create() && bulk.items().next().is_none() {
        return bulk.check_limit(None::<&F>, 0).map(|()| options.reply(&bulk, &[]));
    }
    let new = write::add_all(slot, &options.adding, Items::Bulk(bulk))?;
    Ok(options.reply(&bulk, &new))
}

fn bulk_exists<'c, F: FilterFamily>(call: &'c mut Call) -> Result<Reply<'c>> {
    let (key, options, bulk) = arguments_without_adding::<F::Options>(call.args())?;
    let (server, filter) = (*call.server(), call.read::<F>(key)?);
    bulk.check_limit(filter, 0)?;
    let mut found = Answers::with_capacity(bulk.places());
    match filter {
        Some(filter) => filter.contains(bulk.items(), &mut found, &server),
        None if options.must_exist => return Err(Error::NotFound),
        None => found.resize(bulk.places(), false),
    }
    Ok(options.reply(&bulk, &found))
}

fn arguments<O: AddOptions>(args: &[Arg]) -> Result<(&Arg, BulkOptions<'_, O>, Bulk<'_>)> {
    let [key, words @ .., data] = args else { return Err(Error::Arity) };
    let options = BulkOptions::parse(non_empty(words)?.iter().map(Arg::bytes))?;
    Ok((key, options, Bulk::new(data.bytes(), options.split()?)?))
}

/// The key, the options and the data of a bulk command that creates no filter.
pub fn arguments_without_adding<O: AddOptions>(args: &[Arg]) -> Result<(&Arg, BulkOptions<'_, O>, Bulk<'_>)> {
    let parsed = arguments::<O>(args)?;
    if parsed.1.adding == O::default() { Ok(parsed) } else { Err(Error::UnknownArgument) }
}

const COUNT: Part = Part::word(c"COUNT");
const MUST_EXIST: Part = Part::word(c"MUSTEXIST");
const LINES: Part = Part::word(c"LINES");
const WIDTH: Part = Part::new(c"bytes", PartKind::Integer).after(c"WIDTH");
const LENGTHS: Part = Part::new(c"lengths", PartKind::String).after(c"LENGTHS");

/// The syntax that every bulk command ends with.
pub fn ending() -> [Part; 3] {
    [COUNT.optional(), Part::new(c"split", PartKind::OneOf(&[LINES, WIDTH, LENGTHS])), DATA]
}

/// The words between the key and the data, which come in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BulkOptions<'a, O> {
    adding: O,
    count: bool,
    must_exist: bool,
    split: Option<Split<'a>>,
}

impl<'a, O: AddOptions> BulkOptions<'a, O> {
    pub fn parse(mut words: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let mut options = Self::default();
        while let Some(word) = words.next() {
            if COUNT.matches(word) {
                options.count = true;
            } else if MUST_EXIST.matches(word) {
                options.must_exist = true;
            } else if ![LINES, WIDTH, LENGTHS].iter().any(|split| split.matches(word)) {
                options.adding.take(word, &mut words)?;
            } else if options.split.is_some() {
                return Err(Error::NoSplit);
            } else if LINES.matches(word) {
                options.split = Some(Split::Lines);
            } else if WIDTH.matches(word) {
                options.split =
                    Some(Split::Width(words.next().and_then(parse::number).ok_or(Error::BadWidth)?));
            } else {
                let Some((lengths, [])) = words.next().map(<[u8]>::as_chunks) else {
                    return Err(Error::BadLengths);
                };
                options.split = Some(Split::Lengths(lengths));
            }
        }
        Ok(options)
    }

    pub fn split(&self) -> Result<Split<'a>> {
        self.split.ok_or(Error::NoSplit)
    }

    /// The answers as a bitmap, or their count.
    pub(crate) fn reply(&self, bulk: &Bulk, answers: &[bool]) -> Reply<'static> {
        match self.count {
            true => Reply::Integer(answers.iter().map(|&answer| u32::from(answer)).sum::<u32>().into()),
            false => Reply::Bytes(bulk.bitmap(answers).into()),
        }
    }
}
