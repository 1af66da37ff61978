//! The server as a filter's surroundings: its clock, its memory and its state.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw;

use super::{OK, memory, replay};
use crate::error::{Error, Result};
use crate::filter::{Cost, Env};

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

    /// The server through the module's own context, whose database may be changed freely.
    pub(super) fn without_client(self) -> Self {
        Self { ctx: OWN_CONTEXT.load(Relaxed), ..self }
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

impl Env for Server<'_> {
    fn now(&self) -> u64 {
        // SAFETY: this only reads the clock.
        unsafe { api!(RedisModule_Milliseconds)() }.try_into().unwrap_or(0)
    }

    fn admit(&self, extra: Cost, held: u64) -> Result<()> {
        memory::admit(*self, extra, held, || self.is_replay())
    }

    fn is_replay(&self) -> bool {
        self.origin().is_replay()
    }

    /// Redis 6.2 compresses strings with 32-bit lengths. What a file already holds must still load.
    fn check_string(&self, bytes: u64) -> Result<()> {
        let too_long =
            bytes > u32::MAX.into() && is_redis_6() && !self.has(raw::REDISMODULE_CTX_FLAGS_LOADING);
        if too_long { Err(Error::LayerUnreadable) } else { Ok(()) }
    }
}

/// The surroundings in a data type's callback, which is not told what client it serves.
pub(super) struct Callback<'a>(pub Server<'a>);

impl Callback<'_> {
    /// # Safety
    ///
    /// The result is only used within a callback that runs on the main thread.
    pub unsafe fn new() -> Self {
        // SAFETY: the module's own context is never freed.
        Self(unsafe { Server::new(OWN_CONTEXT.load(Relaxed)) })
    }
}

impl Env for Callback<'_> {
    fn now(&self) -> u64 {
        self.0.now()
    }

    fn admit(&self, extra: Cost, held: u64) -> Result<()> {
        memory::admit(self.0, extra, held, || self.is_replay())
    }

    fn is_replay(&self) -> bool {
        replay::callback_may_be_replay(self.0)
    }

    fn check_string(&self, bytes: u64) -> Result<()> {
        self.0.check_string(bytes)
    }
}
