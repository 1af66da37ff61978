//! The `CMS`, `TOPK` and `TDIGEST` commands.

mod cell_sizes;
mod faults;
mod generic_commands;
mod recorded_replies;
mod redisbloom;
