//! Reading the server's INFO.

use std::ffi::CStr;
use std::ptr::null_mut;

use redis_module::raw;

/// A section of INFO.
pub struct Info(*mut raw::RedisModuleServerInfoData);

impl Info {
    pub fn read(section: &CStr) -> Self {
        // SAFETY: a null context is allowed, and `drop` frees the result.
        Self(unsafe { api!(RedisModule_GetServerInfo)(null_mut(), section.as_ptr()) })
    }

    pub fn number(&self, field: &CStr) -> u64 {
        // SAFETY: the data is live, and the error flag is optional: a missing field gives 0.
        unsafe { api!(RedisModule_ServerInfoGetFieldUnsigned)(self.0, field.as_ptr(), null_mut()) }
    }

    /// A number in a field such as `keys=9,expires=3`, or 0.
    pub fn part(&self, field: &CStr, name: &str) -> u64 {
        let text = String::from_utf8_lossy(self.text(field));
        text.split(',').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')?.parse().ok()).unwrap_or(0)
    }

    pub fn text(&self, field: &CStr) -> &[u8] {
        // SAFETY: the result is null or a C string that lives as long as the data.
        unsafe {
            let text = api!(RedisModule_ServerInfoGetFieldC)(self.0, field.as_ptr());
            if text.is_null() { b"" } else { CStr::from_ptr(text).to_bytes() }
        }
    }
}

impl Drop for Info {
    fn drop(&mut self) {
        // SAFETY: the data came from `GetServerInfo` and is freed once.
        unsafe { api!(RedisModule_FreeServerInfo)(null_mut(), self.0) };
    }
}
