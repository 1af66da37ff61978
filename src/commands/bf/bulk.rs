//! BF.BULKADD and BF.BULKEXISTS: many items in one string, which the server need not parse.

use super::options::{ADDING, Options};
use super::split::{Bulk, Split};
use super::write::{self, Items};
use crate::base::error::{Error, Result};
use crate::base::parse;
use crate::commands::syntax::{self, DATA, KEY, Keyword, non_empty};
use crate::host::{Access, Arg, Call, Command, Part, PartKind, Reply};
use crate::sketch::filter::Filter;
use crate::sketch::filter::batch::Answers;
use crate::sketch::filter::bf::BloomFilter;

pub(super) fn commands() -> Vec<Command> {
    let split = Part::new(c"split", PartKind::OneOf(&[LINES, WIDTH]));
    let ending = || syntax::optional(&COUNT).chain([split, DATA]);
    vec![
        Command::new("bf.bulkadd", Access::Grow, bulk_add)
            .takes([KEY])
            .takes(syntax::optional(&ADDING))
            .takes(ending())
            .about(c"Adds the lines or fixed-width records of one string.", c"O(items * layers)"),
        Command::new("bf.bulkexists", Access::Read, bulk_exists)
            .takes([KEY])
            .takes(ending())
            .about(c"Looks up the lines or fixed-width records of one string.", c"O(items * layers)"),
    ]
}

fn bulk_add<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let (key, options, bulk) = arguments(call.args())?;
    let mut slot = call.write::<BloomFilter>(key)?;
    if slot.value()?.is_none() && !options.adding.no_create && bulk.items().next().is_none() {
        return bulk.check_limit(None, 0).map(|()| reply(options, &bulk, &[]));
    }
    let new = write::add_all(slot, &options.adding, Items::Bulk(bulk))?;
    Ok(reply(options, &bulk, &new))
}

fn bulk_exists<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let (key, options, bulk) = arguments(call.args())?;
    if options.adding != Options::default() {
        return Err(Error::UnknownArgument);
    }
    let filter = call.read::<BloomFilter>(key)?;
    bulk.check_limit(filter, 0)?;
    let mut found = Answers::with_capacity(bulk.places());
    match filter {
        Some(filter) => filter.contains(bulk.items(), &mut found, call.server()),
        None => found.resize(bulk.places(), false),
    }
    Ok(reply(options, &bulk, &found))
}

fn arguments(args: &[Arg]) -> Result<(&Arg, BulkOptions, Bulk<'_>)> {
    let [key, words @ .., data] = args else { return Err(Error::Arity) };
    let options = BulkOptions::parse(non_empty(words)?.iter().map(Arg::bytes))?;
    Ok((key, options, Bulk::new(data.bytes(), options.split()?)?))
}

fn reply(options: BulkOptions, bulk: &Bulk, answers: &[bool]) -> Reply<'static> {
    match options.count {
        true => Reply::Integer(answers.iter().map(|&answer| u32::from(answer)).sum::<u32>().into()),
        false => Reply::Bytes(bulk.bitmap(answers).into()),
    }
}

/// The words between the key and the data, which come in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BulkOptions {
    adding: Options,
    count: bool,
    split: Option<Split>,
}

const LINES: Part = Part::word(c"LINES");
const WIDTH: Part = Part::new(c"bytes", PartKind::Integer).after(c"WIDTH");
const COUNT: [Keyword<BulkOptions>; 1] = [Keyword {
    part: Part::word(c"COUNT"),
    set: |options, _| {
        options.count = true;
        Ok(())
    },
}];
const SPLITS: [Keyword<BulkOptions>; 2] = [
    Keyword { part: LINES, set: |options, _| options.split_by(Ok(Split::Lines)) },
    Keyword {
        part: WIDTH,
        set: |options, value| {
            options.split_by(value.and_then(parse::number).map(Split::Width).ok_or(Error::BadWidth))
        },
    },
];

impl BulkOptions {
    pub fn parse<'a>(mut words: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let mut options = Self::default();
        while let Some(word) = words.next() {
            if !syntax::take(&COUNT, &mut options, word, &mut words)?
                && !syntax::take(&SPLITS, &mut options, word, &mut words)?
            {
                options.adding.take_adding(word, &mut words)?;
            }
        }
        Ok(options)
    }

    fn split_by(&mut self, split: Result<Split>) -> Result<()> {
        if self.split.is_some() { Err(Error::NoSplit) } else { split.map(|split| self.split = Some(split)) }
    }

    pub fn split(&self) -> Result<Split> {
        self.split.ok_or(Error::NoSplit)
    }
}
