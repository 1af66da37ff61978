//! A handle on the server, and what kind of server it is.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw;

use crate::host::OK;
use crate::host::replication::listeners;
use crate::host::replication::origin::Origin;

/// The server, for as long as one command or callback runs on its main thread.
#[derive(Clone, Copy)]
pub struct Server<'a> {
    pub(in crate::host) ctx: *mut raw::RedisModuleCtx,
    call: PhantomData<&'a ()>,
}

/// A context that belongs to no client, and lives as long as the module.
static OWN_CONTEXT: AtomicPtr<raw::RedisModuleCtx> = AtomicPtr::new(null_mut());

/// # Safety
///
/// `ctx` is the context that the module is being loaded with.
pub unsafe fn keep_own_context(ctx: *mut raw::RedisModuleCtx) {
    // SAFETY: as the caller promises.
    OWN_CONTEXT.store(unsafe { api!(RedisModule_GetDetachedThreadSafeContext)(ctx) }, Relaxed);
}

pub fn is_valkey() -> bool {
    let mut function: *mut c_void = null_mut();
    // SAFETY: on success the server writes one function pointer.
    unsafe {
        api!(RedisModule_GetApi)(c"ValkeyModule_MustObeyClient".as_ptr(), (&raw mut function).cast()) == OK
    }
}

pub fn is_redis_6() -> bool {
    // SAFETY: the pointer is written once, while the module loads. Redis 7.0 added the function.
    unsafe { raw::RedisModule_RegisterStringConfig }.is_none()
}

impl Server<'_> {
    /// # Safety
    ///
    /// `ctx` stays live for as long as the result is used, and this is the main thread.
    #[inline(always)]
    pub(in crate::host) unsafe fn new(ctx: *mut raw::RedisModuleCtx) -> Self {
        Self { ctx, call: PhantomData }
    }

    /// # Safety
    ///
    /// The result is only used within a callback that runs on the main thread.
    pub(in crate::host) unsafe fn in_callback() -> Self {
        // SAFETY: the module's own context is never freed.
        unsafe { Self::new(OWN_CONTEXT.load(Relaxed)) }
    }

    /// The server through the module's own context, whose database may be changed freely.
    pub(in crate::host) fn without_client(self) -> Self {
        Self { ctx: OWN_CONTEXT.load(Relaxed), ..self }
    }

    /// The number of the selected database.
    pub(in crate::host) fn database(self) -> std::ffi::c_int {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_GetSelectedDb)(self.ctx) }
    }

    /// Redis 6.2 does not tell, and sends RESP2 replies in both protocols.
    pub fn speaks_resp3(self) -> bool {
        self.has(raw::REDISMODULE_CTX_FLAGS_RESP3)
    }

    /// Whether a write that no client asked for is allowed: on a primary that is not loading or paused.
    pub(in crate::host) fn may_write_unasked(self) -> bool {
        self.has(raw::REDISMODULE_CTX_FLAGS_MASTER)
            && !self.has(raw::REDISMODULE_CTX_FLAGS_LOADING)
            // SAFETY: this only reads the server's state.
            && unsafe { api!(RedisModule_AvoidReplicaTraffic)() } == 0
    }

    /// Whether any of the context flags is set. This is too slow for a lookup's path.
    pub(in crate::host) fn has(self, flags: u32) -> bool {
        self.flags() & flags != 0
    }

    pub(in crate::host) fn flags(self) -> u32 {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_GetContextFlags)(self.ctx) as u32 }
    }

    /// Whether a replica, a backlog or an AOF may receive writes. If not, a write need not build the command
    /// that replicates it.
    #[inline(always)]
    pub fn has_listeners(self) -> bool {
        !listeners::is_alone() && listeners::look(self.flags())
    }

    /// Only meaningful in a write.
    #[inline(always)]
    pub fn origin(self) -> Origin {
        if listeners::is_alone() { Origin::Client } else { Origin::of(self.flags()) }
    }

    /// Whether this is a script that replicas and the AOF may get whole, in place of its writes.
    /// Redis 6.2 does that under `lua-replicate-commands no`.
    #[inline(always)]
    pub fn script_will_run_again(self) -> bool {
        is_redis_6() && self.has(raw::REDISMODULE_CTX_FLAGS_LUA) && self.replicates_whole_scripts()
    }

    fn replicates_whole_scripts(self) -> bool {
        // SAFETY: the arguments match the format, and the reply is read before it is freed.
        unsafe {
            let (get, name) = (c"GET".as_ptr(), c"lua-replicate-commands".as_ptr());
            let reply = api!(RedisModule_Call)(self.ctx, c"CONFIG".as_ptr(), c"cc".as_ptr(), get, name);
            // If CONFIG has been renamed, the default is assumed.
            if reply.is_null() {
                return false;
            }
            let value = api!(RedisModule_CallReplyArrayElement)(reply, 1);
            let off = !value.is_null() && api!(RedisModule_CallReplyLength)(value) == "no".len();
            api!(RedisModule_FreeCallReply)(reply);
            off
        }
    }
}
