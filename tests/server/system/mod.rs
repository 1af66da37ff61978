//! The whole product: clusters, crashes, clients and the examples.

pub mod arm;
mod clients;
mod cluster;
mod crashes;
mod every_command;
mod examples;
pub mod manual;
pub mod model;
mod upgrade;
