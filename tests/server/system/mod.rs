//! The whole product: clusters, crashes, clients and the examples.

pub mod clients;
mod cluster;
mod crashes;
mod examples;
pub mod manual;
pub mod model;
