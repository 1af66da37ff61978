//! The whole product: clusters, crashes, clients and the examples.

mod arm;
pub mod clients;
mod cluster;
mod crashes;
mod every_command;
mod examples;
pub mod manual;
pub mod model;
mod upgrade;
