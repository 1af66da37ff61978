//! What the server tells of one client.

use redis_module::raw;

use super::c_text;
use super::server::Server;
use crate::base::parse;

#[cfg(target_os = "linux")]
const HANG_UP: libc::c_short = libc::POLLRDHUP;
#[cfg(not(target_os = "linux"))]
const HANG_UP: libc::c_short = libc::POLLIN;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ClientId(u64);

impl Server<'_> {
    pub(super) fn client(self) -> ClientId {
        // SAFETY: the context is live.
        ClientId(unsafe { api!(RedisModule_GetClientId)(self.ctx) })
    }
}

impl ClientId {
    /// Whether it has turned on CLIENT TRACKING.
    pub fn caches(self) -> bool {
        // SAFETY: the structure is plain data, and the server fills in the version that it names.
        unsafe {
            let mut info = raw::RedisModuleClientInfo { version: 1, ..std::mem::zeroed() };
            api!(RedisModule_GetClientInfoById)((&raw mut info).cast(), self.0);
            info.flags & u64::from(raw::REDISMODULE_CLIENTINFO_FLAG_TRACKING) != 0
        }
    }

    /// The bytes of its arguments and buffers.
    pub fn memory(self, server: Server) -> Option<u64> {
        self.field(server, b"tot-mem=")
    }

    /// The bytes that wait in its socket. `None` if it has closed its end, or if that is not known.
    pub fn unread(self, server: Server) -> Option<u64> {
        let (fd, mut unread) = (self.field(server, b"fd=")? as _, 0 as std::ffi::c_int);
        let mut socket = libc::pollfd { fd, events: HANG_UP, revents: 0 };
        // SAFETY: both calls only write to the locals, and do not wait.
        let open = unsafe {
            libc::poll(&raw mut socket, 1, 0) == 0 && libc::ioctl(fd, libc::FIONREAD, &raw mut unread) == 0
        };
        open.then_some(unread as u64)
    }

    /// A number from CLIENT LIST. `None` if the client has gone, or if that command has been renamed.
    fn field(self, server: Server, name: &[u8]) -> Option<u64> {
        let id = c_text(self.0);
        // SAFETY: the arguments match the format, and the reply is read before it is freed.
        unsafe {
            let (ctx, list) = (server.without_client().ctx, c"LIST".as_ptr());
            let reply = api!(RedisModule_Call)(
                ctx,
                c"CLIENT".as_ptr(),
                c"ccc".as_ptr(),
                list,
                c"ID".as_ptr(),
                id.as_ptr(),
            );
            let (reply, mut len) = (Some(reply).filter(|reply| !reply.is_null())?, 0);
            let text = api!(RedisModule_CallReplyStringPtr)(reply, &mut len);
            let text =
                if text.is_null() { &[][..] } else { std::slice::from_raw_parts(text.cast::<u8>(), len) };
            let bytes =
                text.split(|&byte| byte == b' ').find_map(|field| parse::natural(field.strip_prefix(name)?));
            api!(RedisModule_FreeCallReply)(reply);
            bytes
        }
    }
}
