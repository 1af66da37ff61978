//! The module's entry point, and the data types that it brings.

use std::ffi::c_int;

use redis_module::raw::{RedisModuleCtx, RedisModuleString};

use crate::{commands, host};

const FAMILIES: &[fn() -> host::Family] = &[
    commands::bf::family,
    commands::cf::family,
    commands::cms::family,
    commands::topk::family,
    commands::tdigest::family,
];

/// # Safety
///
/// Only the server calls this, when it loads the module.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn RedisModule_OnLoad(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the arguments are the server's own.
    unsafe { host::load(ctx, argv, argc, FAMILIES) }
}
