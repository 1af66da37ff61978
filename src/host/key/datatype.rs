//! Registering the data types of a value.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::raw;

use super::callbacks;
use super::handles::{self, Upkeep};
use super::key_type::KeyType;
use super::value::Value;
use crate::base::error::Result;
use crate::base::memory::block::NATURAL_ALIGN;

/// The data type that `value` belongs under.
pub fn of<T: KeyType>(value: &T) -> *mut raw::RedisModuleType {
    let data_type = T::handles().0.0[usize::from(value.rdb_type() != T::RDB_TYPES[0])].load(Relaxed);
    assert!(!data_type.is_null(), "the value's data type is not registered");
    data_type
}

/// # Safety
///
/// `ctx` is the context that the module is being loaded with.
pub unsafe fn register<T: KeyType>(ctx: *mut raw::RedisModuleCtx) -> Result<(), String> {
    const { assert!(matches!(T::RDB_TYPES.len(), 1 | 2) && align_of::<Value<T>>() <= NATURAL_ALIGN) };
    let methods = [callbacks::methods::<T, 0>(), callbacks::methods::<T, 1>()];
    for ((rdb_type, mut methods), handle) in T::RDB_TYPES.iter().zip(methods).zip(&T::handles().0.0) {
        let (name, encoding) = (rdb_type.name, rdb_type.encoding as c_int);
        // SAFETY: the server copies the name and the methods.
        let data_type =
            unsafe { api!(RedisModule_CreateDataType)(ctx, name.as_ptr(), encoding, &mut methods) };
        if data_type.is_null() {
            return Err(format!("the data type {name:?} is taken; is RedisBloom loaded too?"));
        }
        handle.store(data_type, Relaxed);
    }
    let upkeep = T::on_wake().map(|wake| Upkeep { wake, tidy: Value::<T>::tidy });
    handles::ALL.lock().map(|mut all| all.push((&T::handles().0, upkeep))).map_err(|error| error.to_string())
}
