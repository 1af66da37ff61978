//! The flags with which the module tells the server what it can handle.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use redis_module::raw;

use super::server::{self, Server};

static OPTIONS: AtomicU32 = AtomicU32::new(0);

/// Sets the module's standing options, and `more` until the next call.
#[inline(always)]
pub fn set(server: Server, more: u32) {
    // SAFETY: the context is live. The server only stores the number.
    unsafe { api!(RedisModule_SetModuleOptions)(server.ctx, (OPTIONS.load(Relaxed) | more) as c_int) };
}

/// Works out the standing options, and sets them.
pub fn choose(server: Server) {
    /// Without it Valkey refuses CLUSTER MIGRATESLOTS. Redis may give the bit another meaning.
    const VALKEY_ATOMIC_SLOT_MIGRATION: u32 = 1 << 5;
    let options = raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
        | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD
        | if server::is_valkey() { VALKEY_ATOMIC_SLOT_MIGRATION } else { 0 };
    OPTIONS.store(options, Relaxed);
    set(server, 0);
}
