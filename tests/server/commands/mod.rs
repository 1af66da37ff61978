//! The commands of each data type.

pub mod bf;
