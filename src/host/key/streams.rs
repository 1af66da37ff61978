//! The server's RDB and AOF streams, as values write to them and read from them.

use std::ffi::CStr;

use redis_module::raw;

use crate::base::error::{Error, Result};
use crate::sketch::stored::{AofWriter, RdbReader, RdbWriter};

const CUT_SHORT: Error = Error::Damaged("the value is cut short, or a field has the wrong type");

pub struct Rdb(*mut raw::RedisModuleIO);

impl Rdb {
    /// # Safety
    ///
    /// The stream stays live for as long as the result is used.
    pub unsafe fn new(io: *mut raw::RedisModuleIO) -> Self {
        Self(io)
    }
}

impl RdbReader for Rdb {
    fn unsigned(&mut self) -> Result<u64> {
        raw::load_unsigned(self.0).or(Err(CUT_SHORT))
    }

    fn double(&mut self) -> Result<f64> {
        raw::load_double(self.0).or(Err(CUT_SHORT))
    }

    /// Takes over the server's buffer, so that a layer stored in one piece is not copied. The
    /// crate's helper cannot give its buffer away.
    fn bytes(&mut self) -> Result<Box<[u8]>> {
        let mut len = 0;
        // SAFETY: the result is null or `len` bytes from the server's allocator, which is also
        // ours. An empty box never frees its pointer, so an empty buffer is freed here.
        unsafe {
            let start = api!(RedisModule_LoadStringBuffer)(self.0, &mut len);
            if start.is_null() || len == 0 {
                api!(RedisModule_Free)(start.cast());
                return if raw::is_io_error(self.0) { Err(CUT_SHORT) } else { Ok(Box::default()) };
            }
            Ok(Box::from_raw(std::ptr::slice_from_raw_parts_mut(start.cast(), len)))
        }
    }
}

impl RdbWriter for Rdb {
    fn unsigned(&mut self, value: u64) {
        raw::save_unsigned(self.0, value);
    }

    fn double(&mut self, value: f64) {
        raw::save_double(self.0, value);
    }

    fn bytes(&mut self, value: &[u8]) {
        raw::save_slice(self.0, value);
    }
}

/// An AOF that is being rewritten, at one key.
pub struct Aof(*mut raw::RedisModuleIO, *mut raw::RedisModuleString);

impl Aof {
    /// # Safety
    ///
    /// The stream and the key's name stay live for as long as the result is used.
    pub unsafe fn new(io: *mut raw::RedisModuleIO, key: *mut raw::RedisModuleString) -> Self {
        Self(io, key)
    }
}

impl AofWriter for Aof {
    fn command(&mut self, command: &CStr, number: u64, data: &[u8]) {
        let (command, format) = (command.as_ptr(), c"slb".as_ptr());
        // SAFETY: the values match the format: a string, an i64, and a buffer with its length.
        unsafe {
            api!(RedisModule_EmitAOF)(
                self.0,
                command,
                format,
                self.1,
                number as i64,
                data.as_ptr(),
                data.len(),
            )
        };
    }
}
