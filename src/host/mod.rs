//! The boundary to the server: a thin, safe layer over the module API, for values of any type.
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
mod arg;
mod background;
mod call;
mod callbacks;
mod client;
mod cluster;
mod command;
mod config;
mod datatype;
mod defrag;
mod dispatch;
mod dumps;
mod env;
mod events;
mod evictable;
mod handles;
mod huge_pages;
mod info;
mod key;
mod keyspace;
mod listeners;
mod load;
pub mod log;
mod mapper;
mod memory_guard;
mod options;
mod origin;
mod part;
mod rare_log;
mod register;
mod replay;
mod replicate;
mod reply;
mod server;
mod settings;
mod slot;
mod stats;
mod streams;
mod sweeper;
mod timer;
mod value;
mod waiting;

pub use arg::Arg;
pub use call::Call;
pub use command::{Access, Command};
pub use datatype::KeyType;
pub use dispatch::{Handler, task};
pub use dumps::Standing;
pub use env::WriteEnv;
pub use handles::Handles;
pub use load::{Family, load};
pub use origin::Origin;
pub use part::{Part, PartKind};
pub use rare_log::RareLog;
pub use replicate::{Piece, Replicate, note_that_a_script_may_diverge, scripts_may_have_diverged};
pub use reply::{List, Reply};
pub use server::Server;
pub use settings::Setting;
pub use slot::{Change, Slot};
pub use stats::count_refusal;
pub use timer::Task;

const OK: std::ffi::c_int = redis_module::raw::REDISMODULE_OK as _;
const ERR: std::ffi::c_int = redis_module::raw::REDISMODULE_ERR as _;

/// Text for a C function. None of ours holds a NUL: input is escaped before it gets here.
fn c_text(text: impl ToString) -> std::ffi::CString {
    std::ffi::CString::new(text.to_string()).unwrap_or_default()
}
