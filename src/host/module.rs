//! Loading the module.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use redis_module::raw;

use super::info::Info;
use super::{Arg, Command, ERR, OK, Server, config, datatype, log, register, replay, server, stats};
use crate::filter::Kernel;
use crate::settings;

/// Tools look for RedisBloom by this name.
const NAME: &std::ffi::CStr = c"bf";

/// # Safety
///
/// `ctx`, `argv` and `argc` are what the server passed to `RedisModule_OnLoad`.
pub unsafe fn load(
    ctx: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
    commands: &[Command],
) -> c_int {
    let version =
        [env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION_MINOR"), env!("CARGO_PKG_VERSION_PATCH")]
            .iter()
            .fold(0, |version, part| version * 100 + part.parse().unwrap_or(0));
    // SAFETY: as the caller promises. Nothing is allocated before the API's pointers are set.
    unsafe {
        if raw::Export_RedisModule_Init(ctx, NAME.as_ptr(), version, raw::REDISMODULE_APIVER_1 as c_int) != OK
        {
            // Only Bloomline has this field in INFO.
            log::warn(if Info::read(NAME).text(c"bf_kernel").is_empty() {
                "a module named \"bf\" is already loaded; remove RedisBloom's loadmodule line"
            } else {
                "Bloomline is already loaded; keep one loadmodule line for it in redis.conf, and include no \
                 file that has another"
            });
            return ERR;
        }
        if let Err(problem) = set_up(ctx, Arg::slice(argv, argc), commands) {
            log::warn(problem);
            return ERR;
        }
    }
    std::panic::set_hook(Box::new(|panic| log::warn(panic)));
    log::notice(format_args!("version {}, {} kernel", env!("CARGO_PKG_VERSION"), Kernel::best().name()));
    OK
}

unsafe fn set_up(ctx: *mut raw::RedisModuleCtx, args: &[Arg], commands: &[Command]) -> Result<(), String> {
    // SAFETY: `ctx` is the context that the module is being loaded with.
    unsafe {
        if { raw::RedisModule_DefragAlloc }.is_none() {
            return Err("this server is too old; Redis 6.2 or later is needed".into());
        }
        settings::apply_load_arguments(args.iter().map(Arg::bytes))?;
        OPTIONS.store(options(), Relaxed);
        server::keep_own_context(ctx);
        set_options(Server::new(ctx), 0);
        config::register(ctx)?;
        register::register(ctx, commands)?;
        api!(RedisModule_RegisterInfoFunc)(ctx, Some(stats::report));
        datatype::register(ctx)?;
        replay::watch(ctx);
        Ok(())
    }
}

static OPTIONS: AtomicU32 = AtomicU32::new(0);

/// Sets the module's standing options, and `more` until the next call.
#[inline(always)]
pub fn set_options(server: Server, more: u32) {
    // SAFETY: the context is live. The server only stores the number.
    unsafe { api!(RedisModule_SetModuleOptions)(server.ctx, (OPTIONS.load(Relaxed) | more) as c_int) };
}

fn options() -> u32 {
    /// Without it Valkey refuses CLUSTER MIGRATESLOTS. Redis may give the bit another meaning.
    const VALKEY_ATOMIC_SLOT_MIGRATION: u32 = 1 << 5;
    raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
        | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD
        | if server::is_valkey() { VALKEY_ATOMIC_SLOT_MIGRATION } else { 0 }
}
