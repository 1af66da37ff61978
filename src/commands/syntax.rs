//! Options that are written once, for both the parser and COMMAND DOCS.

use crate::base::error::{Error, Result};
use crate::host::{Arg, Part, PartKind};

pub const KEY: Part = Part::new(c"key", PartKind::Key);
pub const ITEM: Part = Part::new(c"item", PartKind::String);
pub const DATA: Part = Part::new(c"data", PartKind::String);

pub const ERROR_RATE: Part = Part::new(c"error_rate", PartKind::Double);
pub const CAPACITY: Part = Part::new(c"capacity", PartKind::Integer);
pub const EXPANSION: Part = Part::new(c"expansion", PartKind::Integer).after(c"EXPANSION");
pub const SEED: Part = Part::new(c"seed", PartKind::Integer).after(c"SEED");
pub const ITEMS: Part = ITEM.after(c"ITEMS").repeated();

/// An option, and how it changes a command's options `O`.
pub struct Keyword<O> {
    pub part: Part,
    /// Gets the option's value, or `None` if it takes none or the command ends before it.
    pub set: fn(&mut O, Option<&[u8]>) -> Result<()>,
}

/// The keywords as optional parts of a command.
pub fn optional<O>(keywords: &[Keyword<O>]) -> impl Iterator<Item = Part> {
    keywords.iter().map(|keyword| keyword.part.optional())
}

/// If `word` is one of the keywords, applies it with its value from `rest`. Says whether it was.
pub fn take<'a, O>(
    keywords: &[Keyword<O>],
    options: &mut O,
    word: &[u8],
    rest: &mut impl Iterator<Item = &'a [u8]>,
) -> Result<bool> {
    let Some(keyword) = keywords.iter().find(|keyword| keyword.part.matches(word)) else { return Ok(false) };
    (keyword.set)(options, keyword.part.takes_value().then(|| rest.next()).flatten()).map(|()| true)
}

/// Applies all of `words`, which must be keywords and their values.
#[inline(always)]
pub fn take_all<'a, O>(
    keywords: &[Keyword<O>],
    options: &mut O,
    mut words: impl Iterator<Item = &'a [u8]>,
) -> Result<()> {
    while let Some(word) = words.next() {
        if !take(keywords, options, word, &mut words)? {
            return Err(Error::UnknownArgument);
        }
    }
    Ok(())
}

/// A list of arguments that the syntax needs at least one of.
#[inline(always)]
pub fn non_empty(args: &[Arg]) -> Result<&[Arg]> {
    if args.is_empty() { Err(Error::Arity) } else { Ok(args) }
}
