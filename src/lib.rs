//! Bloomline: scalable Bloom filters for Redis and Valkey.
//!
//! Each part uses only those above it in this table. The top of each file says what its job is.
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
//! `tests/sketch` mirrors `sketch`, and `tests/server` mirrors the rest.
//!
//! # Writing a command
//!
//! A write opens its key as a `Slot`, changes the value, and calls `commit`, which replicates one command and
//! publishes the events. There is no rollback, so a handler checks all that it can first, and commits whatever it
//! did change. A panic in a command or a load becomes an error.
//!
//! - Replicate a write verbatim only if it depends on no setting, clock or random number.
//! - A replica skips a command that it does not know or that has the wrong arity. So replicate a new feature as a
//!   command that the last release knows, in a form that it refuses. `make test-upgrade` checks that.
//! - Report the command's own missing key, and never a source's, as `Error::NotFound` or `Error::Missing`. A replay
//!   skips those.
//! - Check that counted sources are in the key's slot. Only Redis 6.2 gets the flag `getkeys-api`, which crashes
//!   newer servers.
//!
//! # Adding a data type
//!
//! 1. In `sketch/NAME/`, write the structure and implement `Stored`. Call `env::admit` before each allocation, and
//!    check every stored field in `load`.
//! 2. In `commands/NAME/`, implement `KeyType`, and write `family()`, which lists the ACL category, the commands and
//!    any settings. A command's arity and keys follow from its syntax, in which sources come last or after their
//!    number.
//! 3. Add `family` to `FAMILIES` in `module.rs`.
//!
//! Saving, loading, COPY, MEMORY USAGE, DEBUG DIGEST, defragmentation and the memory guard then work. A value that
//! ages also implements `Stored::wake_time`, `KeyType::on_wake` and `Stored::tidy`. The last is not replicated, so it
//! must change no answer and no digest.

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
