//! The whole product: clusters, crashes, clients and the examples.

pub mod clients;
mod cluster;
mod crashes;
mod examples;
mod manual;
pub mod model;
