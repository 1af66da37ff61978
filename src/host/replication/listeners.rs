//! Whether anything receives the writes that the module replicates.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use redis_module::raw;

use crate::host::api::info::Info;

const UNKNOWN: u8 = 0;
const NOBODY: u8 = 1;
const SOMEBODY: u8 = 2;

/// Whether there is an AOF, a replica, or a backlog from which one could catch up.
static LISTENERS: AtomicU8 = AtomicU8::new(UNKNOWN);

/// Forgets the cached answer. Call it whenever a replica or an AOF may have started to receive writes. An AOF
/// and a full sync always start with a fork. A partial sync needs the backlog of an earlier sync, of a loaded
/// file or of a former primary.
pub fn look_again() {
    LISTENERS.store(UNKNOWN, Relaxed);
}

/// Whether the server is known to be a primary on its own, so that every write is a client's. This is
/// much quicker than asking the server.
#[inline(always)]
pub fn is_alone() -> bool {
    LISTENERS.load(Relaxed) == NOBODY
}

/// Whether there may be a listener, on a server with these context flags.
pub fn look(flags: u32) -> bool {
    let always = raw::REDISMODULE_CTX_FLAGS_AOF
        | raw::REDISMODULE_CTX_FLAGS_SLAVE
        | raw::REDISMODULE_CTX_FLAGS_CLUSTER
        | raw::REDISMODULE_CTX_FLAGS_LOADING;
    if flags & always != 0 {
        return true;
    }
    if LISTENERS.load(Relaxed) == UNKNOWN {
        let info = Info::read(c"replication");
        let nobody =
            [c"repl_backlog_active", c"connected_slaves"].iter().all(|field| info.text(field) == b"0");
        LISTENERS.store(if nobody { NOBODY } else { SOMEBODY }, Relaxed);
    }
    LISTENERS.load(Relaxed) == SOMEBODY
}
