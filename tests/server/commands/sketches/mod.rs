//! The `CMS`, `TOPK` and `TDIGEST` commands.

mod citizen;
mod faults;
mod recorded_replies;
mod redisbloom;
