//! Declaring a command, running its handler, and sending its reply.

pub mod call;
pub mod cluster;
pub mod declaration;
pub mod dispatch;
pub mod part;
pub mod register;
pub mod reply;
