//! Sets on a server or a cluster.

mod address;
pub mod facts;
mod link;
mod remote;
pub mod staging;

pub use link::{Link, reason};
pub use remote::{RemoteSet, find};
