//! A handle on the server, and what kind of server it is.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw;

use super::OK;

/// The server, for as long as one command or callback runs on its main thread.
#[derive(Clone, Copy)]
pub struct Server<'a> {
    pub(super) ctx: *mut raw::RedisModuleCtx,
    call: PhantomData<&'a ()>,
}

/// A context that belongs to no client, and lives as long as the module.
static OWN_CONTEXT: AtomicPtr<raw::RedisModuleCtx> = AtomicPtr::new(null_mut());

/// # Safety
///
/// `ctx` is the context that the module is being loaded with.
pub(super) unsafe fn keep_own_context(ctx: *mut raw::RedisModuleCtx) {
    // SAFETY: as the caller promises.
    OWN_CONTEXT.store(unsafe { api!(RedisModule_GetDetachedThreadSafeContext)(ctx) }, Relaxed);
}

pub(super) fn is_valkey() -> bool {
    let mut function: *mut c_void = null_mut();
    // SAFETY: on success the server writes one function pointer.
    unsafe {
        api!(RedisModule_GetApi)(c"ValkeyModule_MustObeyClient".as_ptr(), (&raw mut function).cast()) == OK
    }
}

pub(super) fn is_redis_6() -> bool {
    // SAFETY: the pointer is written once, while the module loads. Redis 7.0 added the function.
    unsafe { raw::RedisModule_RegisterStringConfig }.is_none()
}

impl Server<'_> {
    /// # Safety
    ///
    /// `ctx` stays live for as long as the result is used, and this is the main thread.
    #[inline(always)]
    pub(super) unsafe fn new(ctx: *mut raw::RedisModuleCtx) -> Self {
        Self { ctx, call: PhantomData }
    }

    /// # Safety
    ///
    /// The result is only used within a callback that runs on the main thread.
    pub(super) unsafe fn in_callback() -> Self {
        // SAFETY: the module's own context is never freed.
        unsafe { Self::new(OWN_CONTEXT.load(Relaxed)) }
    }

    /// The server through the module's own context, whose database may be changed freely.
    pub(super) fn without_client(self) -> Self {
        Self { ctx: OWN_CONTEXT.load(Relaxed), ..self }
    }

    /// Redis 6.2 does not tell, and sends RESP2 replies in both protocols.
    pub fn speaks_resp3(self) -> bool {
        self.has(raw::REDISMODULE_CTX_FLAGS_RESP3)
    }

    /// Whether a write that no client asked for is allowed: on a primary that is not loading or paused.
    pub(super) fn may_write_unasked(self) -> bool {
        self.has(raw::REDISMODULE_CTX_FLAGS_MASTER)
            && !self.has(raw::REDISMODULE_CTX_FLAGS_LOADING)
            // SAFETY: this only reads the server's state.
            && unsafe { api!(RedisModule_AvoidReplicaTraffic)() } == 0
    }

    /// Whether any of the context flags is set. This is too slow for a lookup's path.
    pub(super) fn has(self, flags: u32) -> bool {
        self.flags() & flags != 0
    }

    pub(super) fn flags(self) -> u32 {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_GetContextFlags)(self.ctx) as u32 }
    }
}
