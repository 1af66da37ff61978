//! The commands. Each handler reads like its entry in docs/commands.md.

pub mod add;
pub mod ageing;
pub mod apply;
pub mod bulk;
pub mod create;
pub mod dump;
pub mod exists;
pub mod info;
pub mod options;
pub mod reshape;
pub mod split;
mod write;

use crate::error::{Error, Result};
use crate::host::Arg;

/// A list of arguments that the syntax needs at least one of.
#[inline(always)]
fn some(args: &[Arg]) -> Result<&[Arg]> {
    if args.is_empty() { Err(Error::Arity) } else { Ok(args) }
}
