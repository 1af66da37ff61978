//! Bloomline: scalable Bloom filters for Redis and Valkey.
//!
//! Each part uses only those above it in this table. docs/design.md has the full map.
//!
//! | Part | Job |
//! |---|---|
//! | [`base`] | Errors, numbers as users type them, memory, CPU features, and the surroundings as a trait |
//! | [`sketch`] | The data structures, which know nothing of Redis |
//! | `host` | The server's module API, made safe, for a value of any type |
//! | `commands` | One folder of commands for each data type |
//! | `module` | The entry point, and the list of data types |
//!
//! The last three need the feature `module`, and the program needs `cli`. Both are on by default.

// Without this, `cargo install` would succeed and install nothing.
#[cfg(not(any(feature = "cli", feature = "module")))]
compile_error!(
    "for the program alone, run: cargo install --locked --no-default-features --features cli --path ."
);

pub mod base;
#[cfg(feature = "module")]
pub mod commands;
#[cfg(feature = "module")]
mod host;
#[cfg(feature = "module")]
mod module;
pub mod sketch;
