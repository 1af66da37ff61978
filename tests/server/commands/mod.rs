//! The commands of each data type.

pub mod bf;
mod cf;
mod recording;
mod sketches;
