//! Telling a client's write from one that has already taken effect elsewhere.

use redis_module::raw;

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

    /// The origin of a write whose context has these flags. On a read-only replica, any script that writes is the
    /// primary's.
    pub(in crate::host) fn of(flags: u32) -> Self {
        let has = |any: u32| flags & any != 0;
        if has(raw::REDISMODULE_CTX_FLAGS_LUA) {
            let replayed = has(raw::REDISMODULE_CTX_FLAGS_LOADING | raw::REDISMODULE_CTX_FLAGS_READONLY);
            if replayed { Self::ReplayedScript } else { Self::Client }
        } else if has(raw::REDISMODULE_CTX_FLAGS_LOADING | raw::REDISMODULE_CTX_FLAGS_REPLICATED) {
            Self::Replay
        } else {
            Self::Client
        }
    }
}
