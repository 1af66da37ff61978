//! Sets on a server or a cluster.

mod address;
pub mod create;
mod error;
pub mod facts;
mod find;
mod link;
pub mod rebuild;
mod remote;
pub mod spread;
mod topology;

pub use error::{Refusal, reason};
pub use find::{find, find_old};
pub use link::Link;
pub use remote::RemoteSet;
pub use topology::patiently;
