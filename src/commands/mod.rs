//! The commands. Each handler reads like its entry in docs/commands.md.

pub mod add;
pub mod bulk;
pub mod create;
pub mod dump;
pub mod exists;
pub mod info;
pub mod options;
pub mod reshape;
pub mod split;
