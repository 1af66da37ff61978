//! The commands, in one folder for each data type. A file declares its commands, and then has their
//! handlers, which read like their entries in the manual.

pub mod bf;
pub mod cf;
pub mod cms;
pub mod filter;
mod sketches;
mod syntax;
pub mod tdigest;
pub mod topk;
