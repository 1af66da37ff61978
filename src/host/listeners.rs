//! Whether anything receives the writes that the module replicates.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use redis_module::raw;

use super::info::Info;
use super::server::Server;

const UNKNOWN: u8 = 0;
const NOBODY: u8 = 1;
const SOMEBODY: u8 = 2;

/// Whether there is a replica, or a backlog from which one could catch up.
static REPLICAS: AtomicU8 = AtomicU8::new(UNKNOWN);

/// To be called when a replica may have begun to follow. A full sync always starts with a fork, and
/// a partial one needs the backlog of an earlier sync, of a loaded file or of a former primary.
pub(super) fn look_again() {
    REPLICAS.store(UNKNOWN, Relaxed);
}

impl Server<'_> {
    /// If not, a write need not spend time on a command that repeats it exactly.
    pub fn has_listeners(self) -> bool {
        let always = raw::REDISMODULE_CTX_FLAGS_AOF
            | raw::REDISMODULE_CTX_FLAGS_SLAVE
            | raw::REDISMODULE_CTX_FLAGS_CLUSTER
            | raw::REDISMODULE_CTX_FLAGS_LOADING;
        if self.has(always) {
            return true;
        }
        if REPLICAS.load(Relaxed) == UNKNOWN {
            let info = Info::read(c"replication");
            let nobody =
                [c"repl_backlog_active", c"connected_slaves"].iter().all(|field| info.text(field) == b"0");
            REPLICAS.store(if nobody { NOBODY } else { SOMEBODY }, Relaxed);
        }
        REPLICAS.load(Relaxed) == SOMEBODY
    }
}
