//! Work that no client asks for, and the figures of INFO.

pub mod events;
pub mod stats;
pub mod sweeper;
pub mod timer;
