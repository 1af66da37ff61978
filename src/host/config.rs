//! Offers the settings to redis.conf and CONFIG, on the servers that let a module do so.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;

use redis_module::raw;

use super::api::arg::Arg;
use super::settings::Setting;
use super::{ERR, OK, c_text};
use crate::base::error::Result;

/// A setting, and the string that its getter last returned: the server copies that, but leaves it
/// to us to free.
struct Registered {
    setting: &'static Setting,
    shown: *mut raw::RedisModuleString,
}

/// Loading the configs resets each to its registered default, so the load arguments must already
/// be applied: they become the defaults.
///
/// # Safety
///
/// `ctx` is the context that the module is being loaded with.
pub unsafe fn register(ctx: *mut raw::RedisModuleCtx, settings: &[&'static Setting]) -> Result<(), String> {
    // SAFETY: the server copies the name and the default, and keeps the leaked box for our callbacks.
    unsafe {
        let (Some(register), Some(load)) =
            (raw::RedisModule_RegisterStringConfig, raw::RedisModule_LoadConfigs)
        else {
            return Ok(());
        };
        // Only Redis 8 has unprefixed names. To Valkey the same flag means something else.
        let (dropped, flags) = match raw::RedisModule_LoadDefaultConfigs {
            Some(_) => ("", raw::REDISMODULE_CONFIG_UNPREFIXED),
            None => ("bf-", raw::REDISMODULE_CONFIG_DEFAULT),
        };
        for &setting in settings {
            let (name, default) = (
                c_text(setting.name.strip_prefix(dropped).unwrap_or(setting.name)),
                c_text((setting.show)()),
            );
            let data = Box::into_raw(Box::new(Registered { setting, shown: null_mut() }));
            if register(ctx, name.as_ptr(), default.as_ptr(), flags, Some(get), Some(set), None, data.cast())
                != OK
            {
                return Err(format!("cannot register the setting {name:?}"));
            }
        }
        if load(ctx) == OK { Ok(()) } else { Err("a setting in the configuration is not valid".into()) }
    }
}

fn string(text: &str) -> *mut raw::RedisModuleString {
    // SAFETY: the server copies the text into a string that belongs to no context.
    unsafe { api!(RedisModule_CreateString)(null_mut(), text.as_ptr().cast(), text.len()) }
}

unsafe extern "C" fn get(_name: *const c_char, data: *mut c_void) -> *mut raw::RedisModuleString {
    // SAFETY: `data` is the box from `register`, used on the main thread only.
    unsafe {
        let registered = &mut *data.cast::<Registered>();
        if !registered.shown.is_null() {
            api!(RedisModule_FreeString)(null_mut(), registered.shown);
        }
        registered.shown = string(&(registered.setting.show)());
        registered.shown
    }
}

unsafe extern "C" fn set(
    _name: *const c_char,
    value: *mut raw::RedisModuleString,
    data: *mut c_void,
    error: *mut *mut raw::RedisModuleString,
) -> c_int {
    // SAFETY: `data` is the box from `register`, the value is live, and the server frees the error.
    unsafe {
        let Err(refusal) = ((*data.cast::<Registered>()).setting.set)(Arg(value).bytes()) else { return OK };
        *error = string(&refusal.reason());
        ERR
    }
}
