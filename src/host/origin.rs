//! Telling a client's write from one that has already taken effect elsewhere.

use redis_module::raw;

use super::listeners;
use super::server::{self, Server};

/// Where the running write comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Client,
    /// The primary or the AOF.
    Replay,
    /// A whole script from the primary or the AOF, which is being run again.
    ReplayedScript,
}

impl Origin {
    pub fn is_replay(self) -> bool {
        self != Self::Client
    }
}

impl Server<'_> {
    /// Only meaningful in a write: on a read-only replica, any script that writes is the primary's.
    #[inline(always)]
    pub fn origin(self) -> Origin {
        if listeners::is_alone() { Origin::Client } else { self.origin_by_flags() }
    }

    fn origin_by_flags(self) -> Origin {
        let flags = self.flags();
        let has = |any: u32| flags & any != 0;
        if has(raw::REDISMODULE_CTX_FLAGS_LUA) {
            let replayed = has(raw::REDISMODULE_CTX_FLAGS_LOADING | raw::REDISMODULE_CTX_FLAGS_READONLY);
            if replayed { Origin::ReplayedScript } else { Origin::Client }
        } else if has(raw::REDISMODULE_CTX_FLAGS_LOADING | raw::REDISMODULE_CTX_FLAGS_REPLICATED) {
            Origin::Replay
        } else {
            Origin::Client
        }
    }

    /// Whether this is a script that replicas and the AOF may get whole, in place of its writes.
    /// Redis 6.2 does that under `lua-replicate-commands no`.
    #[inline(always)]
    pub fn script_will_run_again(self) -> bool {
        server::is_redis_6() && self.has(raw::REDISMODULE_CTX_FLAGS_LUA) && self.replicates_whole_scripts()
    }

    fn replicates_whole_scripts(self) -> bool {
        // SAFETY: the arguments match the format, and the reply is read before it is freed.
        unsafe {
            let (get, name) = (c"GET".as_ptr(), c"lua-replicate-commands".as_ptr());
            let reply = api!(RedisModule_Call)(self.ctx, c"CONFIG".as_ptr(), c"cc".as_ptr(), get, name);
            // If CONFIG has been renamed, the default is assumed.
            if reply.is_null() {
                return false;
            }
            let value = api!(RedisModule_CallReplyArrayElement)(reply, 1);
            let off = !value.is_null() && api!(RedisModule_CallReplyLength)(value) == "no".len();
            api!(RedisModule_FreeCallReply)(reply);
            off
        }
    }
}
