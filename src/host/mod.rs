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

mod api;
mod command;
mod config;
mod env;
mod key;
mod load;
mod memory;
mod replication;
mod settings;
mod upkeep;

pub use self::api::arg::Arg;
pub use self::api::log;
pub use self::api::rare_log::RareLog;
pub use self::api::server::Server;
pub use self::command::call::Call;
pub use self::command::cluster::check_same_slot;
pub use self::command::declaration::{Access, Command};
pub use self::command::dispatch::{Handler, task};
pub use self::command::part::{Part, PartKind};
pub use self::command::reply::{List, Reply};
pub use self::env::WriteEnv;
pub use self::key::dumps::Standing;
pub use self::key::handles::Handles;
pub use self::key::key_type::KeyType;
pub use self::key::records;
pub use self::key::slot::{Change, Slot};
pub use self::load::{Family, load};
pub use self::replication::origin::Origin;
pub use self::replication::replicate::{
    Piece, Replicate, note_that_a_script_may_diverge, scripts_may_have_diverged,
};
pub use self::settings::Setting;
pub use self::upkeep::stats::count_refusal;
pub use self::upkeep::timer::Task;

const OK: std::ffi::c_int = redis_module::raw::REDISMODULE_OK as _;
const ERR: std::ffi::c_int = redis_module::raw::REDISMODULE_ERR as _;

/// Text for a C function. None of ours holds a NUL: input is escaped before it gets here.
fn c_text(text: impl ToString) -> std::ffi::CString {
    std::ffi::CString::new(text.to_string()).unwrap_or_default()
}
