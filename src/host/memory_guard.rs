//! Decides whether the server has room for an allocation, before it is made.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use redis_module::raw;
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

use super::evictable;
use super::info::Info;
use super::server::Server;
use crate::base::cost::Cost;
use crate::base::error::{Error, Result};
use crate::base::pages::LazyBlocks;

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
        admit_on_machine(server, extra.bytes)?;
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

/// Asking the kernel takes from 0.1 to 1 ms, so a part of the room that it reports may be spent for
/// a moment without asking again.
fn admit_on_machine(server: Server, needed: u64) -> Result<()> {
    static CREDIT: Mutex<Option<(Instant, u64)>> = Mutex::new(None);
    let mut credit = CREDIT.lock().map_err(|_| Error::Internal)?;
    if let Some((since, left)) = &mut *credit
        && *left >= needed
        && since.elapsed() < Duration::from_millis(100)
    {
        *left -= needed;
        return Ok(());
    }
    // Layers take their pages as they fill, so what they have not touched yet is not really available.
    let (available, lazy) = (available_memory(), LazyBlocks::lock());
    let promised = match lazy.bytes() {
        all if all + needed <= available / 2 => all,
        _ => lazy.untouched(server.has(raw::REDISMODULE_CTX_FLAGS_ACTIVE_CHILD)),
    };
    let room = available.saturating_sub(promised);
    *credit = room.checked_sub(needed).map(|left| (Instant::now(), left / 4));
    credit.map(|_| ()).ok_or(Error::OverMachine { needed, room })
}

/// What no process uses, on the machine and in the server's cgroup. Cached files can be dropped.
fn available_memory() -> u64 {
    // Without /proc nothing is known, and only the allocator can refuse.
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let Some(mut system) = System::new_with_specifics(memory).ok().filter(|system| system.total_memory() > 0)
    else {
        return u64::MAX;
    };
    let pid = sysinfo::Pid::from_u32(std::process::id());
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
    let cgroup = system.process(pid).and_then(sysinfo::Process::cgroup_limits);
    system
        .available_memory()
        .min(cgroup.map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss)))
}
