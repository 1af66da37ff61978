//! The data structures. They know nothing of Redis, so tests and programs can use them on their own.

pub mod count_min;
pub mod filter;
pub mod grid;
pub mod stored;
pub mod t_digest;
pub mod top_k;
