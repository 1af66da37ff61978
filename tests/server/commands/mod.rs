//! The commands of each data type.

pub mod bf;
mod cf;
mod dumps_under_changes;
mod lengths;
mod recording;
mod records;
mod replication_choice;
mod sketches;
