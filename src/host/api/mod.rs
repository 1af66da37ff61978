//! The parts of the module API that everything else builds on.

pub mod arg;
pub mod info;
pub mod keyspace;
pub mod log;
pub mod options;
pub mod rare_log;
pub mod server;
