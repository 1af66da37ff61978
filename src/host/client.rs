//! What the server tells of one client.

use redis_module::raw;

use super::c_text;
use super::server::Server;
use crate::base::parse;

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

    /// Whether it is known that its socket holds no more input, and has not been closed.
    pub fn is_silent(self, server: Server) -> bool {
        self.field(server, b"fd=").is_some_and(|fd| {
            let mut socket = libc::pollfd { fd: fd as _, events: libc::POLLIN, revents: 0 };
            // SAFETY: this only asks about one descriptor, and does not wait.
            unsafe { libc::poll(&raw mut socket, 1, 0) == 0 }
        })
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
