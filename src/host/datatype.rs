//! The two data types, `bloomline` and RedisBloom's `MBbloom--`, and their callbacks.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw;

use super::server::Callback;
use super::{log, rdb, replay, stats};
use crate::error::Result;
use crate::filter::{Filter, Mover, RdbType};

static TYPES: [AtomicPtr<raw::RedisModuleType>; 2] = [const { AtomicPtr::new(null_mut()) }; 2];

pub fn of(rdb_type: RdbType) -> *mut raw::RedisModuleType {
    TYPES[rdb_type as usize].load(Relaxed)
}

#[inline(always)]
pub fn is_ours(data_type: *mut raw::RedisModuleType) -> bool {
    data_type == of(RdbType::Bloomline) || data_type == of(RdbType::RedisBloom)
}

/// What a key holds.
pub struct Value {
    pub filter: Filter,
    /// This filter's part of `stats::BYTES`.
    counted: u64,
}

const _: () = assert!(size_of::<Value>() == Filter::OVERHEAD);

impl Value {
    pub fn new(filter: Filter) -> Box<Self> {
        let mut value = Box::new(Self { filter, counted: 0 });
        stats::FILTERS.fetch_add(1, Relaxed);
        value.recount();
        value
    }

    pub fn recount(&mut self) {
        let size = self.filter.size();
        stats::BYTES.fetch_add(size.wrapping_sub(self.counted), Relaxed);
        self.counted = size;
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        stats::FILTERS.fetch_sub(1, Relaxed);
        stats::BYTES.fetch_sub(self.counted, Relaxed);
    }
}

/// # Safety
///
/// `ctx` is the context that the module is being loaded with.
pub unsafe fn register(ctx: *mut raw::RedisModuleCtx) -> Result<(), String> {
    let types: [(_, _, raw::RedisModuleTypeLoadFunc); 2] = [
        (RdbType::Bloomline, c"bloomline", Some(rdb::load::<true>)),
        (RdbType::RedisBloom, c"MBbloom--", Some(rdb::load::<false>)),
    ];
    for (rdb_type, name, rdb_load) in types {
        let mut methods = raw::RedisModuleTypeMethods {
            version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
            rdb_load,
            rdb_save: Some(rdb::save),
            aof_rewrite: Some(rdb::rewrite),
            mem_usage: Some(mem_usage),
            digest: Some(digest),
            free: Some(free),
            free_effort: Some(free_effort),
            copy: Some(copy),
            defrag: Some(defrag),
            // SAFETY: the other fields are integers and optional functions.
            ..unsafe { std::mem::zeroed() }
        };
        let encoding = rdb_type.encoding() as c_int;
        // SAFETY: the server copies the name and the methods.
        let data_type =
            unsafe { api!(RedisModule_CreateDataType)(ctx, name.as_ptr(), encoding, &mut methods) };
        if data_type.is_null() {
            return Err(format!("the data type {name:?} is taken; is RedisBloom loaded too?"));
        }
        TYPES[rdb_type as usize].store(data_type, Relaxed);
    }
    Ok(())
}

/// # Safety
///
/// `value` is what the server passed to a callback of our types.
pub unsafe fn filter<'a>(value: *const c_void) -> &'a Filter {
    // SAFETY: every value of our types came from `Value::new`.
    unsafe { &(*value.cast::<Value>()).filter }
}

/// The size at the last count. It does not touch the filter, which may be borrowed for a write.
///
/// # Safety
///
/// `value` is a value of our types.
pub unsafe fn counted_size(value: *const c_void) -> u64 {
    // SAFETY: every value of our types came from `Value::new`.
    unsafe { (*value.cast::<Value>()).counted }
}

/// Hands a new filter to the server. A callback cannot reply, so a refusal goes to the log.
///
/// # Safety
///
/// This is a callback on the main thread.
pub unsafe fn hand_over(action: &str, make: impl FnOnce(&Callback) -> Result<Filter>) -> *mut c_void {
    // SAFETY: as the caller promises.
    let env = unsafe { Callback::new() };
    let made = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| make(&env)));
    match made.unwrap_or(Err(crate::error::Error::Internal)) {
        Ok(filter) => Box::into_raw(Value::new(filter)).cast(),
        Err(error) => {
            stats::count(&error);
            let failure = format!("cannot {action} a filter: {error}");
            log::warn(&failure);
            replay::callback_failed(env.0, failure);
            null_mut()
        }
    }
}

unsafe extern "C" fn free(value: *mut c_void) {
    // SAFETY: the server frees each value once.
    drop(unsafe { Box::from_raw(value.cast::<Value>()) });
}

/// The server frees in the background when this is over 64, which makes it from 1 MiB on.
unsafe extern "C" fn free_effort(_key: *mut raw::RedisModuleString, value: *const c_void) -> usize {
    // SAFETY: the server passes a value of our types.
    let size = unsafe { filter(value) }.size();
    // Over 1000, the defragmenter would put the key off to a slower path, for nothing.
    (size >> 14).min(999) as usize + 1
}

/// Counts each block of bits as its size class, as `used_memory` does.
unsafe extern "C" fn mem_usage(value: *const c_void) -> usize {
    // SAFETY: the server passes a value of our types, and its blocks are from the server's allocator.
    unsafe {
        let filter = filter(value);
        let slack = |block: &[u8]| {
            api!(RedisModule_MallocSize)(block.as_ptr().cast_mut().cast()).saturating_sub(block.len())
        };
        filter.size() as usize + filter.blocks().map(slack).sum::<usize>()
    }
}

unsafe extern "C" fn digest(digest: *mut raw::RedisModuleDigest, value: *mut c_void) {
    // SAFETY: the server passes a live digest and a value of our types.
    unsafe {
        filter(value)
            .digest(|part| api!(RedisModule_DigestAddStringBuffer)(digest, part.as_ptr().cast(), part.len()));
        api!(RedisModule_DigestEndSequence)(digest);
    }
}

unsafe extern "C" fn copy(
    _from: *mut raw::RedisModuleString,
    _to: *mut raw::RedisModuleString,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: the server passes a value of our types.
    unsafe { hand_over("copy", |env| filter(value).duplicate(env)) }
}

unsafe extern "C" fn defrag(
    ctx: *mut raw::RedisModuleDefragCtx,
    _key: *mut raw::RedisModuleString,
    value: *mut *mut c_void,
) -> c_int {
    let mut mover = Defragmenter(ctx);
    // SAFETY: the server lends us its pointer to a value of our types, and takes the new one back.
    unsafe {
        *value = mover.address(*value);
        (*(*value).cast::<Value>()).filter.defragment(&mut mover);
    }
    0
}

struct Defragmenter(*mut raw::RedisModuleDefragCtx);

impl Defragmenter {
    /// # Safety
    ///
    /// `block` is a whole allocation of the server's allocator, and is used no more if it moves.
    unsafe fn address(&mut self, block: *mut c_void) -> *mut c_void {
        // SAFETY: the server returns null if it leaves the block where it is.
        let moved = unsafe { api!(RedisModule_DefragAlloc)(self.0, block) };
        if moved.is_null() { block } else { moved }
    }
}

impl Mover for Defragmenter {
    fn shift<T>(&mut self, block: Box<[T]>) -> Box<[T]> {
        if size_of_val(&*block) == 0 || align_of::<T>() > super::alloc::NATURAL_ALIGN {
            return block;
        }
        let (len, start) = (block.len(), Box::into_raw(block));
        // SAFETY: such a box is exactly one allocation of the server's, which copies it whole.
        unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(self.address(start.cast()).cast(), len)) }
    }
}
