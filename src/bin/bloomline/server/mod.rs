//! Sets on a server or a cluster.

mod address;
pub mod facts;
mod find;
mod link;
mod remote;
pub mod staging;

pub use find::find;
pub use link::{Link, reason};
pub use remote::RemoteSet;
