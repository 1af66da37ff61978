//! The `BF` commands.

mod basics;
mod bulk;
mod expansion;
mod growth;
pub mod half_loaded;
mod large_layers;
mod no_renew;
mod recorded_replies;
pub mod redisbloom;
mod reshaping;
mod window_clock;
mod window_upkeep;
mod windows;
