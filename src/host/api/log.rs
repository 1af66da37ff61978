//! The server's log.

use std::ffi::CStr;
use std::fmt::Display;
use std::ptr::null_mut;

use crate::host::c_text;

pub fn warn(message: impl Display) {
    write(c"warning", message);
}

pub fn notice(message: impl Display) {
    write(c"notice", message);
}

fn write(level: &CStr, message: impl Display) {
    let message = c_text(format_args!("Bloomline: {message}"));
    // SAFETY: the format is fixed and takes one C string. The context may be null.
    unsafe { api!(RedisModule_Log)(null_mut(), level.as_ptr(), c"%s".as_ptr(), message.as_ptr()) };
}
