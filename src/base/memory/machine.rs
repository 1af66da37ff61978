//! Whether the machine has room for an allocation.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

use super::large_blocks::LargeBlocks;
use crate::base::error::{Error, Result};

/// Asking the kernel takes from 0.1 to 1 ms, so a part of the room that it reports may be spent for
/// a moment without asking again.
pub fn admit(needed: u64) -> Result<()> {
    static CREDIT: Mutex<Option<(Instant, u64)>> = Mutex::new(None);
    let mut credit = CREDIT.lock().map_err(|_| Error::Internal)?;
    if let Some((since, left)) = &mut *credit
        && *left >= needed
        && since.elapsed() < Duration::from_millis(100)
    {
        *left -= needed;
        return Ok(());
    }
    // Read in this order, memory that is populated meanwhile counts twice, and never not at all.
    let promised = LargeBlocks::lock().bytes_to_populate();
    let room = available_memory().saturating_sub(promised);
    *credit = room.checked_sub(needed).map(|left| (Instant::now(), left / 4));
    credit.map(|_| ()).ok_or(Error::OverMachine { needed, room })
}

/// What no process uses, on the machine and in this process's cgroup. Cached files can be dropped.
pub(super) fn available_memory() -> u64 {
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
