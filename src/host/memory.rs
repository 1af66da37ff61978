//! Decides whether the server has room for an allocation, before it is made.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use redis_module::raw;
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

use super::Server;
use crate::error::{Error, Result};
use crate::filter::{Cost, Env};

/// Filters below this size are checked only each time that they add up to [`CHECK_EVERY`]. The
/// server's own `deny-oom` check covers them, except within a script or a transaction.
const GUARDED_FROM: u64 = 64 << 10;
const CHECK_EVERY: u64 = 1 << 20;

pub fn admit(server: Server, extra: Cost, held: u64) -> Result<()> {
    static UNCHECKED: AtomicU64 = AtomicU64::new(0);
    let unchecked = UNCHECKED.load(Relaxed) + extra.bytes;
    if extra.bytes == 0 || extra.bytes + held < GUARDED_FROM && unchecked < CHECK_EVERY {
        UNCHECKED.store(unchecked, Relaxed);
        return Ok(());
    }
    if !server.is_replay() {
        check(server, extra, held)?;
    }
    UNCHECKED.store(0, Relaxed);
    Ok(())
}

fn check(server: Server, extra: Cost, held: u64) -> Result<()> {
    if server.has(raw::REDISMODULE_CTX_FLAGS_MAXMEMORY) {
        admit_under_maxmemory(extra, held)?;
    }
    admit_on_machine(extra.bytes)
}

fn admit_under_maxmemory(extra: Cost, held: u64) -> Result<()> {
    let info = Info::read(c"memory");
    let most = info.number(c"maxmemory");
    let used = info.number(c"used_memory").saturating_sub(info.number(c"mem_not_counted_for_evict"));
    // A cache is always full, so a filter may evict, but only until it has this much in all.
    // A volatile policy may find little to evict, or nothing, and would then refuse other writes.
    let share = match info.text(c"maxmemory_policy") {
        policy if policy.starts_with(b"allkeys") => most / 4,
        policy if policy.starts_with(b"volatile") && Info::read(c"stats").number(c"evicted_keys") > 0 => {
            most / 16
        }
        _ => 0,
    };
    // Client buffers evict keys and are then freed. A filter that took each such gap would creep on.
    let margin = if share > 0 { most / 8 } else { 0 };
    let room = most.saturating_sub(used + margin).max(share.saturating_sub(held));
    if extra.charged <= room {
        return Ok(());
    }
    Err(Error::OverMaxmemory { needed: extra.bytes, charged: extra.charged, room })
}

/// Asking the kernel takes about 0.1 ms, so a part of the room that it reports may be spent for a
/// moment without asking again.
fn admit_on_machine(needed: u64) -> Result<()> {
    static CREDIT: Mutex<Option<(Instant, u64)>> = Mutex::new(None);
    let mut credit = CREDIT.lock().map_err(|_| Error::Internal)?;
    if let Some((since, left)) = &mut *credit
        && *left >= needed
        && since.elapsed() < Duration::from_millis(100)
    {
        *left -= needed;
        return Ok(());
    }
    let room = machine_room();
    let left = room.checked_sub(needed).ok_or(Error::OverMachine { needed, room })?;
    *credit = Some((Instant::now(), left / 4));
    Ok(())
}

fn machine_room() -> u64 {
    // Without /proc nothing is known, and only the allocator can refuse.
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let Some(mut system) = System::new_with_specifics(memory).ok().filter(|system| system.total_memory() > 0)
    else {
        return u64::MAX;
    };
    let pid = sysinfo::Pid::from_u32(std::process::id());
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
    let container = system.process(pid).and_then(sysinfo::Process::cgroup_limits);

    // Layers take their pages as they fill, so what is promised can be far more than is resident.
    let info = Info::read(c"memory");
    let (promised, resident) = (info.number(c"used_memory"), info.number(c"used_memory_rss"));
    let ceiling = system.available_memory() + resident;
    container
        .map_or(ceiling, |limits| limits.total_memory.min(ceiling))
        .saturating_sub(promised.max(resident))
}

/// A section of INFO.
struct Info(*mut raw::RedisModuleServerInfoData);

impl Info {
    fn read(section: &CStr) -> Self {
        // SAFETY: a null context is allowed, and `drop` frees the result.
        Self(unsafe { api!(RedisModule_GetServerInfo)(null_mut(), section.as_ptr()) })
    }

    fn number(&self, field: &CStr) -> u64 {
        // SAFETY: the data is live, and the error flag is optional: a missing field gives 0.
        unsafe { api!(RedisModule_ServerInfoGetFieldUnsigned)(self.0, field.as_ptr(), null_mut()) }
    }

    fn text(&self, field: &CStr) -> &[u8] {
        // SAFETY: the result is null or a C string that lives as long as the data.
        unsafe {
            let text = api!(RedisModule_ServerInfoGetFieldC)(self.0, field.as_ptr());
            if text.is_null() { b"" } else { CStr::from_ptr(text).to_bytes() }
        }
    }
}

impl Drop for Info {
    fn drop(&mut self) {
        // SAFETY: the data came from `GetServerInfo` and is freed once.
        unsafe { api!(RedisModule_FreeServerInfo)(null_mut(), self.0) };
    }
}
