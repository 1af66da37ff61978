//! Connects a filter's encodings to the server's RDB and AOF streams.

use std::ffi::{c_int, c_void};

use redis_module::raw;

use super::datatype;
use crate::error::{Error, Result};
use crate::filter::{Filter, HEADER_CURSOR, RdbReader, RdbType, RdbWriter};

/// A stream that the server passed to the running callback.
struct Io(*mut raw::RedisModuleIO);

impl Io {
    /// After a failed read the server returns zeros, and leaves it to us to ask.
    fn checked<T>(&self, value: T) -> Result<T> {
        // SAFETY: the stream is live.
        match unsafe { api!(RedisModule_IsIOError)(self.0) } {
            0 => Ok(value),
            _ => Err(Error::Damaged("the value is cut short, or a field has the wrong type")),
        }
    }
}

impl RdbReader for Io {
    fn unsigned(&mut self) -> Result<u64> {
        // SAFETY: the stream is live.
        self.checked(unsafe { api!(RedisModule_LoadUnsigned)(self.0) })
    }

    fn double(&mut self) -> Result<f64> {
        // SAFETY: the stream is live.
        self.checked(unsafe { api!(RedisModule_LoadDouble)(self.0) })
    }

    /// Takes over the server's buffer, so that a layer stored in one piece is not copied.
    fn bytes(&mut self) -> Result<Box<[u8]>> {
        let mut len = 0;
        // SAFETY: the result is null or `len` bytes from the server's allocator, which is also
        // ours. An empty box never frees its pointer, so an empty buffer is freed here.
        unsafe {
            let start = api!(RedisModule_LoadStringBuffer)(self.0, &mut len);
            if start.is_null() || len == 0 {
                api!(RedisModule_Free)(start.cast());
                return self.checked(Box::default());
            }
            self.checked(Box::from_raw(std::ptr::slice_from_raw_parts_mut(start.cast(), len)))
        }
    }
}

impl RdbWriter for Io {
    fn unsigned(&mut self, value: u64) {
        // SAFETY: the stream is live.
        unsafe { api!(RedisModule_SaveUnsigned)(self.0, value) };
    }

    fn double(&mut self, value: f64) {
        // SAFETY: the stream is live.
        unsafe { api!(RedisModule_SaveDouble)(self.0, value) };
    }

    fn bytes(&mut self, value: &[u8]) {
        // SAFETY: the stream is live, and the server only reads the buffer.
        unsafe { api!(RedisModule_SaveStringBuffer)(self.0, value.as_ptr().cast(), value.len()) };
    }
}

pub unsafe extern "C" fn load<const NATIVE: bool>(
    io: *mut raw::RedisModuleIO,
    encoding: c_int,
) -> *mut c_void {
    let rdb_type = if NATIVE { RdbType::Bloomline } else { RdbType::RedisBloom };
    // SAFETY: the server loads values on its main thread.
    unsafe { datatype::hand_over("load", |env| Filter::load(rdb_type, encoding as u64, &mut Io(io), env)) }
}

/// A panic in this or [`rewrite`] must abort: a file that lacks a filter would pass for whole.
pub unsafe extern "C" fn save(io: *mut raw::RedisModuleIO, value: *mut c_void) {
    // SAFETY: the server passes a value of our types.
    unsafe { datatype::filter(value) }.save(&mut Io(io));
}

pub unsafe extern "C" fn rewrite(
    io: *mut raw::RedisModuleIO,
    key: *mut raw::RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: the values match the format: a string, an i64, and a buffer with its length.
    let emit = |cursor: u64, data: &[u8]| unsafe {
        let (command, format) = (c"BF.LOADCHUNK".as_ptr(), c"slb".as_ptr());
        api!(RedisModule_EmitAOF)(io, command, format, key, cursor as i64, data.as_ptr(), data.len());
    };
    // SAFETY: the server passes a value of our types.
    let filter = unsafe { datatype::filter(value) };
    emit(HEADER_CURSOR, &filter.header());
    filter.chunks().for_each(|chunk| emit(chunk.cursor, &chunk.data));
}
