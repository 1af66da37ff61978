//! The server's allocator, and whether there is room for more.

pub mod alloc;
pub mod evictable;
pub mod guard;
pub mod populate_thread;
