//! Blocks of bits, the kernel's pages behind them, and what the machine has free.

pub(crate) mod bits;
pub mod block;
pub(crate) mod boxed;
pub(crate) mod cache;
pub mod cost;
pub mod large_blocks;
pub mod machine;
mod pages;
pub mod populate;
