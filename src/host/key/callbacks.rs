//! The functions through which the server saves, loads, copies, measures and frees a value.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use redis_module::raw;

use super::defrag::Defragmenter;
use super::key_type::KeyType;
use super::records;
use super::streams::{Aof, Rdb};
use super::value::Value;
use crate::base::error::{Error, Result};
use crate::base::memory::block::Block;
use crate::host::api::arg::Arg;
use crate::host::api::log;
use crate::host::api::server::Server;
use crate::host::env::CallbackEnv;
use crate::host::replication::replay;
use crate::host::upkeep::stats;
use crate::sketch::stored::Stored;

/// The callbacks of the data type `T::RDB_TYPES[INDEX]`.
pub fn methods<T: KeyType, const INDEX: usize>() -> raw::RedisModuleTypeMethods {
    raw::RedisModuleTypeMethods {
        version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
        rdb_load: Some(load::<T, INDEX>),
        rdb_save: Some(save::<T>),
        aof_rewrite: Some(rewrite::<T>),
        mem_usage: Some(mem_usage::<T>),
        digest: Some(digest::<T>),
        free: Some(free::<T>),
        free_effort: Some(free_effort::<T>),
        copy: Some(copy::<T>),
        defrag: Some(defragment::<T>),
        // SAFETY: the other fields are integers and optional functions.
        ..unsafe { std::mem::zeroed() }
    }
}

/// # Safety
///
/// `value` is what the server passed to a callback of `T`.
unsafe fn contents<'a, T: Stored>(value: *const c_void) -> &'a T {
    // SAFETY: every such value came from `Value::new`.
    unsafe { &*value.cast::<Value<T>>() }.contents.as_ref().expect("a value at a key has contents")
}

/// Hands a new value to the server. A callback cannot reply, so a refusal goes to the log.
///
/// # Safety
///
/// This is a callback on the main thread.
unsafe fn hand_over<T: Stored>(action: &str, make: impl FnOnce(&CallbackEnv) -> Result<T>) -> *mut c_void {
    // SAFETY: as the caller promises.
    let env = CallbackEnv(unsafe { Server::in_callback() });
    match catch_unwind(AssertUnwindSafe(|| make(&env))).unwrap_or(Err(Error::Internal)) {
        Ok(value) => {
            let mut value = Value::new(value);
            value.recount();
            Box::into_raw(value).cast()
        }
        Err(error) => {
            stats::count_refusal(&error);
            let failure = format!("cannot {action} a {}: {error}", T::NOUN);
            log::warn(&failure);
            replay::callback_failed(env.0, failure);
            null_mut()
        }
    }
}

unsafe extern "C" fn load<T: Stored, const INDEX: usize>(
    io: *mut raw::RedisModuleIO,
    encoding: c_int,
) -> *mut c_void {
    // SAFETY: the server passes a live stream, on its main thread.
    unsafe {
        spoil_record(api!(RedisModule_GetKeyNameFromIO)(io).cast_mut());
        hand_over("load", |env| T::load(T::RDB_TYPES[INDEX], encoding as u64, &mut Rdb::new(io), env))
    }
}

/// A value that arrives whole may have items that the key's record lacks.
///
/// # Safety
///
/// `name` is null or a live string.
unsafe fn spoil_record(name: *mut raw::RedisModuleString) {
    if records::any_open() && !name.is_null() {
        records::spoil_name(Arg(name).bytes());
    }
}

/// A panic in this or [`rewrite`] must abort: a file that lacks a value would pass for whole.
unsafe extern "C" fn save<T: Stored>(io: *mut raw::RedisModuleIO, value: *mut c_void) {
    // SAFETY: the server passes a live stream and a value of this type.
    unsafe { contents::<T>(value).save(&mut Rdb::new(io)) };
}

unsafe extern "C" fn rewrite<T: KeyType>(
    io: *mut raw::RedisModuleIO,
    key: *mut raw::RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: the server passes a live stream and name, and a value of this type.
    unsafe { contents::<T>(value).rewrite(&mut Aof::new(io, key)) };
}

unsafe extern "C" fn copy<T: Stored>(
    _from: *mut raw::RedisModuleString,
    to: *mut raw::RedisModuleString,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: the server passes a value of this type, on its main thread.
    unsafe {
        spoil_record(to);
        hand_over("copy", |env| contents::<T>(value).duplicate(env))
    }
}

unsafe extern "C" fn free<T: Stored>(value: *mut c_void) {
    // SAFETY: the server frees each value once.
    drop(unsafe { Box::from_raw(value.cast::<Value<T>>()) });
}

/// The server frees a value in the background when this is over 64. That is from 1 MiB on, or from 64 KiB for
/// a value of many blocks.
unsafe extern "C" fn free_effort<T: Stored>(
    _key: *mut raw::RedisModuleString,
    value: *const c_void,
) -> usize {
    // SAFETY: the server passes a value of this type.
    let Some(value) = &unsafe { &*value.cast::<Value<T>>() }.contents else { return 1 };
    // Over 1000, the defragmenter takes the key in steps, which pays only if it has many blocks.
    let effort = (value.size() >> 14) as usize + 1;
    if value.has_many_blocks() { effort * 16 } else { effort.min(1000) }
}

/// Counts each large block as its size class, as `used_memory` does.
unsafe extern "C" fn mem_usage<T: Stored>(value: *const c_void) -> usize {
    // SAFETY: the server passes a value of this type, and its blocks are from the server's allocator.
    unsafe {
        let Some(value) = &(*value.cast::<Value<T>>()).contents else { return 0 };
        let slack = |block: &[u8]| {
            api!(RedisModule_MallocSize)(block.as_ptr().cast_mut().cast()).saturating_sub(block.len())
        };
        value.size() as usize
            + value.blocks().map(Block::bytes).filter(|block| !block.is_empty()).map(slack).sum::<usize>()
    }
}

unsafe extern "C" fn digest<T: Stored>(digest: *mut raw::RedisModuleDigest, value: *mut c_void) {
    // SAFETY: the server passes a live digest and a value of this type.
    unsafe {
        contents::<T>(value)
            .digest(|part| api!(RedisModule_DigestAddStringBuffer)(digest, part.as_ptr().cast(), part.len()));
        api!(RedisModule_DigestEndSequence)(digest);
    }
}

unsafe extern "C" fn defragment<T: Stored>(
    ctx: *mut raw::RedisModuleDefragCtx,
    _key: *mut raw::RedisModuleString,
    value: *mut *mut c_void,
) -> c_int {
    let mut mover = Defragmenter { ctx, paused: false };
    // SAFETY: the server lends us its pointer to a value of this type, and takes the new one back.
    unsafe {
        *value = mover.address(*value);
        (*(*value).cast::<Value<T>>()).contents.iter_mut().for_each(|value| value.defragment(&mut mover));
    }
    mover.paused.into()
}
