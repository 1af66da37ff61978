//! The server as a filter's surroundings, and its log.

use std::ffi::{CStr, c_void};
use std::fmt::Display;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use redis_module::raw;

use super::{c_text, memory};
use crate::error::Result;
use crate::filter::{Cost, Env};

/// Valid on the server's main thread, while the call or callback that it came from runs.
#[derive(Clone, Copy)]
pub struct Server {
    /// Null in a type callback, which is not told what client it serves.
    pub(super) ctx: *mut raw::RedisModuleCtx,
}

impl Server {
    pub(super) const WITHOUT_CLIENT: Self = Self { ctx: null_mut() };

    /// Whether any of the context flags is set. This is too slow for a lookup's path.
    pub(super) fn has(self, flags: u32) -> bool {
        // SAFETY: the context is live or null, and the server accepts both.
        unsafe { api!(RedisModule_GetContextFlags)(self.ctx) as u32 & flags != 0 }
    }
}

impl Env for Server {
    fn now(&self) -> u64 {
        // SAFETY: this only reads the clock.
        unsafe { api!(RedisModule_Milliseconds)() }.try_into().unwrap_or(0)
    }

    fn admit(&self, extra: Cost, held: u64) -> Result<()> {
        memory::admit(*self, extra, held)
    }

    fn is_replay(&self) -> bool {
        if self.ctx.is_null() && IMPORTS.load(Relaxed) > 0 {
            return true;
        }
        // With no client to ask, all that a replica does is taken to come from its primary.
        let primary = if self.ctx.is_null() {
            raw::REDISMODULE_CTX_FLAGS_SLAVE
        } else {
            raw::REDISMODULE_CTX_FLAGS_REPLICATED
        };
        self.has(primary | raw::REDISMODULE_CTX_FLAGS_LOADING | raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING)
    }
}

/// Slot imports in progress. Redis 8 sends their keys as RESTORE, and drops one that is refused.
static IMPORTS: AtomicU32 = AtomicU32::new(0);

/// # Safety
///
/// `ctx` is the context that the module is being loaded with.
pub(super) unsafe fn watch_imports(ctx: *mut raw::RedisModuleCtx) {
    unsafe extern "C" fn on_event(
        _: *mut raw::RedisModuleCtx,
        _: raw::RedisModuleEvent,
        step: u64,
        _: *mut c_void,
    ) {
        let running = IMPORTS.load(Relaxed);
        match step {
            raw::REDISMODULE_SUBEVENT_CLUSTER_SLOT_MIGRATION_IMPORT_STARTED => {
                IMPORTS.store(running + 1, Relaxed)
            }
            raw::REDISMODULE_SUBEVENT_CLUSTER_SLOT_MIGRATION_IMPORT_FAILED
            | raw::REDISMODULE_SUBEVENT_CLUSTER_SLOT_MIGRATION_IMPORT_COMPLETED => {
                IMPORTS.store(running.saturating_sub(1), Relaxed)
            }
            _ => {}
        }
    }
    let event = raw::RedisModuleEvent { id: raw::REDISMODULE_EVENT_CLUSTER_SLOT_MIGRATION, dataver: 1 };
    // SAFETY: the function tested for came with this event. Valkey gives its number another meaning.
    unsafe {
        if { raw::RedisModule_ClusterCanAccessKeysInSlot }.is_some() {
            api!(RedisModule_SubscribeToServerEvent)(ctx, event, Some(on_event));
        }
    }
}

pub(super) fn warn(message: impl Display) {
    log(c"warning", message);
}

pub(super) fn log(level: &CStr, message: impl Display) {
    let message = c_text(format_args!("Bloomline: {message}"));
    // SAFETY: the format is fixed and takes one C string. The context may be null.
    unsafe { api!(RedisModule_Log)(null_mut(), level.as_ptr(), c"%s".as_ptr(), message.as_ptr()) };
}
