//! What replicas and the AOF are sent, and what happens when their writes fail here.

pub mod listeners;
pub mod origin;
pub mod replay;
pub mod replicate;
