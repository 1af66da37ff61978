//! Sending a write to replicas and the AOF.

use std::ffi::CStr;
use std::ptr::null_mut;

use smallvec::SmallVec;

use super::{Arg, OK, Slot, server};

/// Arguments of a command that is put together for replicas.
#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Bytes(&'a [u8]),
    /// The running command's own, which are shared and not copied.
    Args(&'a [Arg]),
}

impl Slot<'_> {
    /// Sends the running command as it is.
    #[inline]
    pub fn replicate_verbatim(&self) {
        // SAFETY: the context is that of a running command.
        unsafe { api!(RedisModule_ReplicateVerbatim)(self.server().ctx) };
    }

    /// Sends `command key pieces...`.
    pub fn replicate(&self, command: &CStr, pieces: &[Piece]) {
        let mut argv = SmallVec::<[_; 8]>::from_slice(&[self.name.0]);
        let mut made = SmallVec::<[_; 4]>::new();
        // SAFETY: the format `v` takes an array of live strings and its length. The server keeps
        // references of its own, so the strings that are made here are freed here.
        let status = unsafe {
            for piece in pieces {
                match piece {
                    Piece::Args(args) => argv.extend(args.iter().map(|arg| arg.0)),
                    Piece::Bytes(bytes) => {
                        let string =
                            api!(RedisModule_CreateString)(null_mut(), bytes.as_ptr().cast(), bytes.len());
                        argv.push(string);
                        made.push(string);
                    }
                }
            }
            let status = api!(RedisModule_Replicate)(
                self.server().ctx,
                command.as_ptr(),
                c"v".as_ptr(),
                argv.as_ptr(),
                argv.len(),
            );
            made.into_iter().for_each(|string| api!(RedisModule_FreeString)(null_mut(), string));
            status
        };
        if status != OK {
            server::warn("a write did not reach replicas or the AOF; BF.* commands must not be renamed");
        }
    }
}
