//! The C functions that the server calls for commands. Each runs a handler and sends its reply.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

use redis_module::raw;

use super::call::Call;
use super::reply::Reply;
use crate::base::error::{Error, Result};
use crate::base::parse;
use crate::host::api::arg::Arg;
use crate::host::api::rare_log::RareLog;
use crate::host::api::server::Server;
use crate::host::replication::replay;
use crate::host::upkeep::timer::Task;
use crate::host::{OK, c_text};

/// A plain function that carries out a command and returns its reply.
pub trait Handler: Copy + for<'c> Fn(&'c mut Call<'_>) -> Result<Reply<'c>> {}

impl<H: Copy + for<'c> Fn(&'c mut Call<'_>) -> Result<Reply<'c>>> Handler for H {}

/// A copy of the handler, made from its type alone.
///
/// # Safety
///
/// The caller has been given a value of type `H`, which proves that such a value can exist.
#[inline(always)]
unsafe fn copy_of<H: Handler>() -> H {
    const { assert!(size_of::<H>() == 0, "a handler is a plain function") };
    // SAFETY: the type has a value, has no bytes, and can be copied.
    unsafe { std::mem::zeroed() }
}

/// A task that runs `handler` with a key as its only argument. A failure goes to the log.
pub fn task<H: Handler>(_handler: H) -> Task {
    Task(|server, key| {
        // SAFETY: the handler was given above.
        let handler = unsafe { copy_of::<H>() };
        let run = || handler(&mut Call::new(server, std::slice::from_ref(key))).map(drop);
        if let Err(error) = catch_unwind(AssertUnwindSafe(run)).unwrap_or(Err(Error::Internal)) {
            task_failed(key, &error);
        }
    })
}

fn task_failed(key: &Arg, error: &Error) {
    static FAILURES: RareLog = RareLog::new();
    // A client may have deleted or replaced the key since the task was scheduled.
    if !error.is_missing_key() && *error != Error::WrongType {
        FAILURES.warn(format_args!("background work on {key} failed: {error}"));
    }
}

/// A C function that runs `handler`. Each handler gets its own, so that it is inlined there.
pub fn entry<H: Handler>(_handler: H) -> raw::RedisModuleCmdFunc {
    Some(run::<H>)
}

/// As [`entry`], for `NAME key count source... [options]`. Redis 6.2 cannot find such keys by itself, and
/// asks by calling the command.
pub fn entry_with_counted_sources<H: Handler>(_handler: H) -> raw::RedisModuleCmdFunc {
    unsafe extern "C" fn entry<H: Handler>(
        ctx: *mut raw::RedisModuleCtx,
        argv: *mut *mut raw::RedisModuleString,
        argc: c_int,
    ) -> c_int {
        // SAFETY: as in `run`. Each position that is named is that of an argument.
        unsafe {
            if api!(RedisModule_IsKeysPositionRequest)(ctx) == 0 {
                return run::<H>(ctx, argv, argc);
            }
            let count: c_int =
                Arg::slice(argv, argc).get(2).and_then(|count| parse::number(count.bytes())).unwrap_or(0);
            for at in [1].into_iter().chain(3..count.saturating_add(3)).take_while(|&at| at < argc) {
                api!(RedisModule_KeyAtPos)(ctx, at);
            }
        }
        OK
    }
    Some(entry::<H>)
}

#[inline(never)]
unsafe extern "C" fn run<H: Handler>(
    ctx: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: `entry` was given the handler. Only the server calls this function, with a context
    // and arguments that outlast the call.
    unsafe { dispatch(copy_of::<H>(), Server::new(ctx), Arg::slice(argv, argc)) };
    OK
}

/// Runs a handler and sends its reply. A panic becomes an error reply, not a crash.
///
/// # Safety
///
/// `server` and `words` are those of a running command.
#[inline(always)]
unsafe fn dispatch<H: Handler>(handler: H, server: Server, words: &[Arg]) {
    let Some((name, args)) = words.split_first() else { return };
    let failed = |error: &Error| replay::command_failed(server, name, args.first(), error);
    let sent = catch_unwind(AssertUnwindSafe(|| {
        handler(&mut Call::new(server, args)).map(|reply| {
            reply.error().inspect(|error| failed(error));
            // SAFETY: as the caller promises.
            unsafe { reply.send(server.ctx) };
        })
    }));
    // SAFETY: as the caller promises. The server copies the text.
    unsafe {
        match sent.unwrap_or(Err(Error::Internal)) {
            Ok(()) => {}
            Err(error @ Error::Arity) => {
                failed(&error);
                let name = name.bytes().to_ascii_lowercase();
                let text = c_text(format_args!("{error} for '{}' command", name.escape_ascii()));
                api!(RedisModule_ReplyWithError)(server.ctx, text.as_ptr());
            }
            Err(error) if replay::can_skip(server, name, args.first(), &error) => Reply::Ok.send(server.ctx),
            Err(error) => {
                failed(&error);
                Reply::Error(error).send(server.ctx);
            }
        }
    }
}
