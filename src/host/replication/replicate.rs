//! Sending a write to replicas and the AOF.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use smallvec::SmallVec;

use crate::host::OK;
use crate::host::api::arg::Arg;
use crate::host::api::log;
use crate::host::api::server::Server;

static SCRIPTS_MAY_HAVE_DIVERGED: AtomicBool = AtomicBool::new(false);

/// Whether any value may differ from its copies, because of a script that Redis 6.2 runs again on each.
#[inline(always)]
pub fn scripts_may_have_diverged() -> bool {
    SCRIPTS_MAY_HAVE_DIVERGED.load(Relaxed)
}

/// To be called when the outcome of such a script depends on this server's settings or memory, and the value
/// does not show that.
pub fn note_that_a_script_may_diverge() {
    SCRIPTS_MAY_HAVE_DIVERGED.store(true, Relaxed);
}

/// Arguments of a command that is put together for replicas.
#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Bytes(&'a [u8]),
    /// An argument for each word.
    Words(&'a str),
    /// The running command's own, which are shared and not copied.
    Args(&'a [Arg]),
    /// Those of the running command's arguments whose flag is `true`.
    Chosen(&'a [Arg], &'a [bool]),
}

/// What replicas and the AOF get for a change. It is one command, because the server would wrap
/// several in MULTI, which Redis 7 and Valkey drop from an AOF if the default user may not run them.
#[derive(Clone, Copy)]
pub enum Replicate<'a> {
    /// The running command as it is.
    Verbatim,
    Command(&'static CStr, &'a [Piece<'a>]),
}

impl Replicate<'_> {
    #[inline(always)]
    pub(in crate::host) fn send(self, server: Server) {
        match self {
            // SAFETY: the context is live.
            Self::Verbatim => _ = unsafe { api!(RedisModule_ReplicateVerbatim)(server.ctx) },
            Self::Command(command, pieces) => Self::send_command(server, command, pieces),
        }
    }

    fn send_command(server: Server, command: &CStr, pieces: &[Piece]) {
        let mut argv = SmallVec::<[_; 16]>::new();
        let mut made = SmallVec::<[_; 16]>::new();
        // SAFETY: the format `v` takes an array of live strings and its length. The server keeps
        // references of its own, so the strings that are made here are freed here.
        let status = unsafe {
            let mut make = |bytes: &[u8]| {
                made.push(api!(RedisModule_CreateString)(null_mut(), bytes.as_ptr().cast(), bytes.len()));
                made[made.len() - 1]
            };
            for piece in pieces {
                match piece {
                    Piece::Args(args) => argv.extend(args.iter().map(|arg| arg.0)),
                    Piece::Chosen(args, chosen) => {
                        argv.extend(args.iter().zip(*chosen).filter(|pair| *pair.1).map(|pair| pair.0.0))
                    }
                    Piece::Bytes(bytes) => argv.push(make(bytes)),
                    Piece::Words(words) => {
                        argv.extend(words.split_ascii_whitespace().map(str::as_bytes).map(&mut make))
                    }
                }
            }
            let status = api!(RedisModule_Replicate)(
                server.ctx,
                command.as_ptr(),
                c"v".as_ptr(),
                argv.as_ptr(),
                argv.len(),
            );
            made.into_iter().for_each(|string| api!(RedisModule_FreeString)(null_mut(), string));
            status
        };
        if status != OK {
            log::warn("a write did not reach replicas or the AOF; the module's commands must not be renamed");
        }
    }
}
