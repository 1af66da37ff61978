//! What every data structure builds on.

pub mod cpu;
pub mod env;
pub mod error;
pub(crate) mod hash;
pub mod memory;
pub mod parse;
pub mod record;
pub mod text;
