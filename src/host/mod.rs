//! The boundary to the server: a thin, safe layer over the module API.
//!
//! It calls the `redis-module` crate's raw bindings, because the crate's wrappers allocate for
//! each argument, abort on key types that they do not know, and need newer servers than 6.2.
//! What a server offers is told by its function pointers, never by its version.
#![allow(unsafe_code)]

/// A function that every supported server has.
macro_rules! api {
    ($name:ident) => {
        redis_module::raw::$name.expect(concat!("every supported server has ", stringify!($name)))
    };
}

mod alloc;
mod call;
mod config;
mod datatype;
mod evictable;
mod info;
mod key;
mod log;
mod memory;
mod module;
mod rdb;
mod register;
mod replay;
mod replicate;
mod reply;
mod server;
mod stats;

pub use call::{Arg, Call, dispatch};
pub use key::Slot;
pub use module::load;
pub use register::{Access, Command, Keys, Part, PartKind};
pub use replay::Origin;
pub use replicate::{Piece, Replicate, copies_may_differ, note_that_copies_may_differ};
pub use reply::Reply;
pub use server::Server;

const OK: std::ffi::c_int = redis_module::raw::REDISMODULE_OK as _;
const ERR: std::ffi::c_int = redis_module::raw::REDISMODULE_ERR as _;

/// Text for a C function. None of ours holds a NUL: input is escaped before it gets here.
fn c_text(text: impl ToString) -> std::ffi::CString {
    std::ffi::CString::new(text.to_string()).unwrap_or_default()
}
