//! Scalable Bloom filters: a [`chain::Chain`] of layers, in the [`native`] layout or in [`redisbloom`]'s.

pub mod batch_lookup;
pub mod chain;
pub mod generations;
pub mod kind;
pub mod layer;
pub mod line;
pub mod native;
pub mod redisbloom;
