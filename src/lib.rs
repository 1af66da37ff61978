//! Bloomline: scalable Bloom filters for Redis and Valkey.

pub mod error;
pub mod filter;
