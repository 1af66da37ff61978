//! The `CMS`, `TOPK` and `TDIGEST` commands.

mod faults;
mod generic_commands;
mod recorded_replies;
mod redisbloom;
