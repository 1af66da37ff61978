//! The server's events that the module follows.

use std::cell::Cell;
use std::ffi::c_void;
use std::time::{Duration, Instant};

use redis_module::raw;

use super::sweeper;
use crate::base::memory::large_blocks::LargeBlocks;
use crate::host::api::server::Server;
use crate::host::key::records;
use crate::host::memory::{evictable, populate_thread};
use crate::host::replication::{listeners, replay};

/// The least time between two ticks of background work, so that a higher `hz` does not multiply that
/// work. It is a little under the period of the default `hz 10`, so that none of those ticks is skipped.
const TICK: Duration = Duration::from_millis(90);

/// # Safety
///
/// `ctx` is the context that the module is being loaded with.
pub unsafe fn subscribe(ctx: *mut raw::RedisModuleCtx) {
    let events = [
        raw::REDISMODULE_EVENT_LOADING,
        raw::REDISMODULE_EVENT_CRON_LOOP,
        raw::REDISMODULE_EVENT_FORK_CHILD,
        raw::REDISMODULE_EVENT_REPLICA_CHANGE,
        raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
        raw::REDISMODULE_EVENT_FLUSHDB,
        raw::REDISMODULE_EVENT_SWAPDB,
    ];
    // SAFETY: the function tested for came with the last event. Valkey gives its number another meaning.
    unsafe {
        let imports = { raw::RedisModule_ClusterCanAccessKeysInSlot }
            .map(|_| raw::REDISMODULE_EVENT_CLUSTER_SLOT_MIGRATION);
        for id in events.into_iter().chain(imports) {
            api!(RedisModule_SubscribeToServerEvent)(
                ctx,
                raw::RedisModuleEvent { id, dataver: 1 },
                Some(on_event),
            );
        }
    }
}

unsafe extern "C" fn on_event(
    ctx: *mut raw::RedisModuleCtx,
    event: raw::RedisModuleEvent,
    step: u64,
    data: *mut c_void,
) {
    // SAFETY: the server passes a live context, on its main thread.
    let server = unsafe { Server::new(ctx) };
    populate_thread::start();
    match event.id {
        raw::REDISMODULE_EVENT_CRON_LOOP => on_cron(server),
        raw::REDISMODULE_EVENT_LOADING => {
            replay::on_loading(server, step);
            records::spoil_all(None);
            listeners::look_again();
        }
        raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED => {
            records::spoil_all(None);
            listeners::look_again();
        }
        raw::REDISMODULE_EVENT_FLUSHDB => {
            // SAFETY: this event comes with that structure. Its number is negative for FLUSHALL.
            let database = unsafe { (*data.cast::<raw::RedisModuleFlushInfo>()).dbnum };
            records::spoil_all((database >= 0).then_some(database));
        }
        raw::REDISMODULE_EVENT_SWAPDB => records::spoil_all(None),
        raw::REDISMODULE_EVENT_CLUSTER_SLOT_MIGRATION => replay::on_slot_migration(step),
        raw::REDISMODULE_EVENT_FORK_CHILD => {
            listeners::look_again();
            LargeBlocks::lock().set_forked(step == raw::REDISMODULE_SUBEVENT_FORK_CHILD_BORN);
        }
        _ => listeners::look_again(),
    }
}

fn on_cron(server: Server) {
    thread_local!(static LAST_TICK: Cell<Option<Instant>> = const { Cell::new(None) });
    if LAST_TICK.get().is_some_and(|last| last.elapsed() < TICK) {
        return;
    }
    records::end_leases(LAST_TICK.replace(Some(Instant::now())).map_or(TICK, |last| last.elapsed()));
    replay::stop_if_the_server_rejected_a_write(server);
    sweeper::tick(server);
    evictable::tick(server);
}
