//! What the module does for values of any type: loading, saving, replication and memory.

pub mod aof;
mod citizen;
pub mod damage;
mod failed_replay;
pub mod loading;
mod memory;
mod memory_guard;
mod persistence;
mod replication;
mod scripts;
mod settings;
mod subscribers;
mod swapdb;
