//! What the module does for values of any type: loading, saving, replication and memory.

pub mod aof;
pub mod damage;
pub mod failed_replay;
mod forged;
mod format_2;
pub mod generic_commands;
mod huge_pages;
mod listeners;
pub mod loading;
mod memory;
mod memory_guard;
mod missing_keys;
mod odd_forms;
mod persistence;
mod populating;
mod released;
pub mod replication;
mod scripts;
mod settings;
mod subscribers;
mod swapdb;
mod sweeper;
