//! The arguments of a command, read in place.

use std::ffi::c_int;

use redis_module::raw;

/// A string that the server owns. It is only ever lent out, so it cannot outlive the call.
#[repr(transparent)]
pub struct Arg(pub(in crate::host) *mut raw::RedisModuleString);

impl Arg {
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        let mut len = 0;
        // SAFETY: the string is live and unchanged for as long as `self` is borrowed.
        unsafe {
            let start = api!(RedisModule_StringPtrLen)(self.0, &mut len);
            std::slice::from_raw_parts(start.cast(), len)
        }
    }

    /// # Safety
    ///
    /// `argv` points to `argc` live strings that outlast `'a`, or `argc` is 0.
    pub(in crate::host) unsafe fn slice<'a>(
        argv: *mut *mut raw::RedisModuleString,
        argc: c_int,
    ) -> &'a [Self] {
        // SAFETY: `Arg` is a transparent wrapper of one such pointer.
        if argc > 0 { unsafe { std::slice::from_raw_parts(argv.cast(), argc as usize) } } else { &[] }
    }
}

/// For the log: in quotes, with unprintable bytes escaped, and cut if it is long.
impl std::fmt::Display for Arg {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "\"{}\"", self.bytes()[..self.bytes().len().min(200)].escape_ascii())
    }
}
