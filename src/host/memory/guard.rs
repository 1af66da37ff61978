//! Decides whether the server has room for an allocation, before it is made.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redis_module::raw;

use super::evictable;
use crate::base::error::{Error, Result};
use crate::base::memory::cost::Cost;
use crate::base::memory::machine;
use crate::host::api::info::Info;
use crate::host::api::server::Server;

/// Filters below this size are checked only each time that they add up to [`CHECK_EVERY`]. The
/// server's own `deny-oom` check covers them, except within a script or a transaction.
const GUARDED_FROM: u64 = 64 << 10;
const CHECK_EVERY: u64 = 1 << 20;

/// Whether a filter of `held` bytes may take `extra` more. A replay is never refused.
pub fn admit(server: Server, extra: Cost, held: u64, is_replay: impl FnOnce() -> bool) -> Result<()> {
    static UNCHECKED: AtomicU64 = AtomicU64::new(0);
    let unchecked = UNCHECKED.load(Relaxed) + extra.bytes;
    if extra.bytes == 0 || extra.bytes + held < GUARDED_FROM && unchecked < CHECK_EVERY {
        UNCHECKED.store(unchecked, Relaxed);
        return Ok(());
    }
    if !is_replay() {
        if extra.charged > 0 && server.has(raw::REDISMODULE_CTX_FLAGS_MAXMEMORY) {
            admit_under_maxmemory(server, extra, held)?;
        }
        machine::admit(extra.bytes)?;
    }
    UNCHECKED.store(0, Relaxed);
    Ok(())
}

fn admit_under_maxmemory(server: Server, extra: Cost, held: u64) -> Result<()> {
    let info = Info::read(c"memory");
    let (most, policy) = (info.number(c"maxmemory"), info.text(c"maxmemory_policy"));
    let used = info.number(c"used_memory").saturating_sub(info.number(c"mem_not_counted_for_evict"));
    // The server evicts only between commands, so within a script it can be over its limit.
    let (free, over) = (most.saturating_sub(used), used.saturating_sub(most));
    let evictable = match policy {
        _ if extra.charged + most / 8 <= free => return Ok(()),
        _ if policy.starts_with(b"allkeys") => used,
        _ if policy.starts_with(b"volatile") => evictable::bytes(server, info.number(c"used_memory_dataset")),
        _ => 0,
    };
    // A filter that evicted itself would lose every item.
    let evictable = evictable.saturating_sub(held + held / 4);
    // A growing filter keeps an eighth of a cache free. Client buffers evict keys and then free that
    // memory, and without a margin the filter would take it each time until it filled the cache.
    let margin = if held > 0 { evictable.min(most / 8) } else { 0 };
    // A cache is always full, so a filter may push keys out, until it has a quarter of it.
    let by_eviction = (free + evictable).min((most / 4).saturating_sub(held)).saturating_sub(over);
    let room = free.saturating_sub(margin).max(by_eviction);
    if extra.charged <= room {
        return Ok(());
    }
    Err(Error::OverMaxmemory { needed: extra.bytes, charged: extra.charged, room })
}
