//! CMS.INITBYDIM and CMS.INITBYPROB.

use crate::base::error::{Error, Result};
use crate::base::parse;
use crate::commands::sketches::{self, DEPTH, WIDTH, integer};
use crate::commands::syntax::KEY;
use crate::host::Piece::Words;
use crate::host::{Access, Arg, Call, Change, Command, Part, PartKind, Replicate, Reply};
use crate::sketch::count_min::counter::{self, USUAL_BYTES};
use crate::sketch::count_min::{self, CountMin};
use crate::sketch::grid::Size;

const CELL_SIZE: Part = Part::new(c"bytes", PartKind::Integer).after(c"CELL_SIZE").optional();

pub(super) fn commands() -> Vec<Command> {
    vec![
        Command::new("cms.initbydim", Access::Grow, by_dimensions)
            .takes([KEY, WIDTH, DEPTH, CELL_SIZE])
            .fast()
            .about(c"Creates a count-min sketch of a given size.", c"O(1)"),
        Command::new("cms.initbyprob", Access::Grow, by_probability)
            .takes([
                KEY,
                Part::new(c"error", PartKind::Double),
                Part::new(c"probability", PartKind::Double),
                CELL_SIZE,
            ])
            .fast()
            .about(c"Creates a count-min sketch for a given error.", c"O(1)"),
    ]
}

fn by_dimensions<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let positive =
        |arg, error| integer(arg).filter(|&it| it > 0).map(|it| it as u64).ok_or(Error::Message(error));
    let [key, width, depth, option @ ..] = call.args() else { return Err(Error::Arity) };
    create(call, key, option, || {
        let (width, cell) = match packed(width.bytes()).filter(|_| option.is_empty()) {
            Some((width, cell)) => (width, Some(cell)),
            None => (positive(width, "CMS: invalid width")?, None),
        };
        Ok((Size { width, depth: positive(depth, "CMS: invalid depth")? }, cell))
    })
}

/// Replicas get the width and the size of a cell as one word, such as `2000x8`. Release 0.2.0 stops on that, where it
/// would skip a command with more words.
fn packed(word: &[u8]) -> Option<(u64, usize)> {
    let [width @ .., b'x', digit @ b'0'..=b'9'] = word else { return None };
    let cell = Some(usize::from(digit - b'0')).filter(|cell| counter::SIZES.contains(cell));
    parse::natural(width).filter(|&width| width > 0).zip(cell)
}

fn cell_size(option: &[Arg]) -> Result<usize> {
    match option {
        [word, value] if CELL_SIZE.matches(word.bytes()) => integer(value)
            .and_then(|bytes| counter::SIZES.into_iter().find(|&size| size as i64 == bytes))
            .ok_or(Error::Message("CMS: CELL_SIZE must be 1, 2, 4 or 8")),
        [] => Ok(USUAL_BYTES),
        _ => Err(Error::Message("CMS: unknown argument")),
    }
}

fn by_probability<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let fraction = |arg: &Arg, error| {
        parse::double(arg.bytes()).filter(|&it| it > 0.0 && it < 1.0).ok_or(Error::Message(error))
    };
    let [key, error, probability, option @ ..] = call.args() else { return Err(Error::Arity) };
    create(call, key, option, || {
        let error = fraction(error, "CMS: invalid overestimation value")?;
        Ok((count_min::size_for(error, fraction(probability, "CMS: invalid prob value")?), None))
    })
}

/// `size` also gives the size of a cell, if that came packed.
fn create(
    call: &mut Call,
    key: &Arg,
    option: &[Arg],
    size: impl FnOnce() -> Result<(Size, Option<usize>)>,
) -> Result<Reply<'static>> {
    if !matches!(option.len(), 0 | 2) {
        return Err(Error::Arity);
    }
    let mut slot = sketches::vacant::<CountMin>(call, key, Error::Message("CMS: key already exists"))?;
    let (size, cell) = size()?;
    let cell = cell.map_or_else(|| cell_size(option), Ok)?;
    if size.width.checked_mul(size.depth).is_none_or(|cells| cells > i64::MAX as u64) {
        return Err(Error::Message("CMS: invalid init arguments"));
    }
    size.bytes(cell).ok_or(Error::Refused("CMS: Insufficient memory to create the key"))?;
    sketches::check_depth(&slot, size.depth)?;
    slot.store(CountMin::new(size, cell, &slot.server())?);
    let suffix = if cell == USUAL_BYTES { String::new() } else { format!("x{cell}") };
    let words = format!("{}{suffix} {}", size.width, size.depth);
    let pieces = [slot.name(), Words(&words)];
    let replicate =
        if option.is_empty() { Replicate::Verbatim } else { Replicate::Command(c"CMS.INITBYDIM", &pieces) };
    slot.commit(Change::new(replicate, &[c"cms.init"]));
    Ok(Reply::Ok)
}
