//! Sets on a server or a cluster.

mod address;
mod error;
pub mod facts;
mod find;
mod link;
mod remote;
pub mod staging;

pub use error::{Refusal, reason};
pub use find::find;
pub use link::Link;
pub use remote::RemoteSet;
