//! What every data structure builds on.

pub(crate) mod bits;
pub mod block;
pub(crate) mod boxed;
pub(crate) mod cache;
pub mod cost;
pub mod cpu;
pub mod env;
pub mod error;
pub mod faults;
pub(crate) mod hash;
pub mod lazy_blocks;
pub mod machine;
pub mod pages;
pub mod parse;
pub mod text;
