//! The handle of an open key.

use std::ffi::c_int;
use std::ptr::NonNull;

use redis_module::raw;

use super::key_type::KeyType;
use super::value::Value;
use crate::base::error::{Error, Result};
use crate::host::api::arg::Arg;
use crate::host::api::server::Server;

/// An open key. Its handle is null if it was opened for reading and does not exist.
pub struct Key(pub *mut raw::RedisModuleKey);

impl Key {
    #[inline(always)]
    pub fn open(server: Server, name: &Arg, mode: u32) -> Self {
        // SAFETY: the context and the name are live, and `drop` closes the handle.
        Self(unsafe { api!(RedisModule_OpenKey)(server.ctx, name.0, mode as c_int) })
    }

    /// Key types are compared as plain numbers, because newer servers have more of them.
    #[inline(always)]
    pub fn value<T: KeyType>(&self) -> Result<Option<NonNull<Value<T>>>> {
        // SAFETY: these calls accept a null handle, and a key that is not a module's.
        unsafe {
            if T::handles().0.contains(api!(RedisModule_ModuleTypeGetType)(self.0)) {
                Ok(NonNull::new(api!(RedisModule_ModuleTypeGetValue)(self.0).cast()))
            } else if api!(RedisModule_KeyType)(self.0) == raw::REDISMODULE_KEYTYPE_EMPTY as c_int {
                Ok(None)
            } else {
                Err(Error::WrongType)
            }
        }
    }
}

impl Drop for Key {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the handle is closed once, and may be null.
        unsafe { api!(RedisModule_CloseKey)(self.0) };
    }
}
