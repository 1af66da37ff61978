//! The data structures. They know nothing of Redis, so tests and programs can use them on their own.

pub mod cuckoo;
pub mod filter;
pub mod stored;
