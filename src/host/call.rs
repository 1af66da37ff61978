//! One run of a command: its arguments, read in place, and the way from C to a handler and back.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use redis_module::raw;

use super::{OK, Reply, Server, c_text, replay};
use crate::error::{Error, Result};

pub type Handler = for<'c> fn(&'c mut Call<'_>) -> Result<Reply<'c>>;

/// A string that the server owns. It is only ever lent out, so it cannot outlive the call.
#[repr(transparent)]
pub struct Arg(pub(super) *mut raw::RedisModuleString);

impl Arg {
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        let mut len = 0;
        // SAFETY: the string is live and unchanged for as long as `self` is borrowed.
        unsafe {
            let start = api!(RedisModule_StringPtrLen)(self.0, &mut len);
            std::slice::from_raw_parts(start.cast(), len)
        }
    }

    /// # Safety
    ///
    /// `argv` points to `argc` live strings that outlast `'a`, or `argc` is 0.
    pub(super) unsafe fn slice<'a>(argv: *mut *mut raw::RedisModuleString, argc: c_int) -> &'a [Self] {
        // SAFETY: `Arg` is a transparent wrapper of one such pointer.
        if argc > 0 { unsafe { std::slice::from_raw_parts(argv.cast(), argc as usize) } } else { &[] }
    }
}

/// Keys are read through `&Call` and written through `&mut Call`, so a filter is never both.
pub struct Call<'a> {
    pub(super) server: Server<'a>,
    args: &'a [Arg],
}

impl<'a> Call<'a> {
    /// The arguments after the command's name.
    #[inline(always)]
    pub fn args(&self) -> &'a [Arg] {
        self.args
    }

    #[inline(always)]
    pub fn server(&self) -> &Server<'a> {
        &self.server
    }
}

/// Runs a handler and sends its reply. A panic becomes an error reply, not a crash.
///
/// # Safety
///
/// `ctx`, `argv` and `argc` are what the server passed to a command.
#[inline(always)]
pub unsafe fn dispatch(
    name: &str,
    handler: Handler,
    ctx: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the arguments and the context are live until this function returns.
    unsafe {
        let (server, args) = (Server::new(ctx), Arg::slice(argv.add(1), argc - 1));
        let failed = |error: &Error| replay::command_failed(server, name, args.first(), error);
        let sent = catch_unwind(AssertUnwindSafe(|| {
            handler(&mut Call { server, args }).map(|reply| {
                reply.error().inspect(|error| failed(error));
                reply.send(ctx);
            })
        }));
        match sent.unwrap_or(Err(Error::Internal)).inspect_err(failed) {
            Ok(()) => {}
            Err(error @ Error::Arity) => {
                api!(RedisModule_ReplyWithError)(
                    ctx,
                    c_text(format_args!("{error} for '{name}' command")).as_ptr(),
                );
            }
            Err(error) => Reply::Error(error).send(ctx),
        }
    }
    OK
}

/// Runs `handler` after `delay` milliseconds with `key` as its argument, if the server is then a
/// primary. It waits while writes are paused. Its reply goes nowhere.
pub(super) fn schedule(server: Server, delay: u64, handler: Handler, key: &Arg) {
    unsafe extern "C" fn fire(ctx: *mut raw::RedisModuleCtx, data: *mut c_void) {
        // SAFETY: `data` is the box made below, and a timer fires once, with a live context.
        unsafe {
            let (handler, key) = *Box::from_raw(data.cast::<(Handler, Arg)>());
            let server = Server::new(ctx);
            if server.has(raw::REDISMODULE_CTX_FLAGS_LOADING) || api!(RedisModule_AvoidReplicaTraffic)() != 0
            {
                schedule(server, 1000, handler, &key);
            } else if server.has(raw::REDISMODULE_CTX_FLAGS_MASTER) {
                let mut call = Call { server, args: std::slice::from_ref(&key) };
                let _ = catch_unwind(AssertUnwindSafe(|| drop(handler(&mut call))));
            }
            api!(RedisModule_FreeString)(null_mut(), key.0);
        }
    }
    // SAFETY: the timer gets a copy of the name that belongs to no context, and frees it.
    unsafe {
        let key = Arg(api!(RedisModule_CreateStringFromString)(null_mut(), key.0));
        let data = Box::into_raw(Box::new((handler, key)));
        api!(RedisModule_CreateTimer)(server.ctx, delay as i64, Some(fire), data.cast());
    }
}
