//! The commands, in one folder for each data type. A file declares its commands, and then has their
//! handlers, which read like their entries in the manual.

pub mod bf;
pub mod cf;
pub mod filter;
mod syntax;
