//! The server's events that the module follows.

use std::ffi::c_void;

use redis_module::raw;

use super::server::Server;
use super::{huge_pages, listeners, replay, sweeper};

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
    _: *mut c_void,
) {
    // SAFETY: the server passes a live context, on its main thread.
    let server = unsafe { Server::new(ctx) };
    match event.id {
        raw::REDISMODULE_EVENT_CRON_LOOP => {
            replay::stop_if_the_server_rejected_a_write(server);
            sweeper::tick(server);
            huge_pages::start();
        }
        raw::REDISMODULE_EVENT_LOADING => {
            replay::on_loading(server, step);
            listeners::look_again();
        }
        raw::REDISMODULE_EVENT_CLUSTER_SLOT_MIGRATION => replay::on_slot_migration(step),
        raw::REDISMODULE_EVENT_FORK_CHILD => {
            listeners::look_again();
            huge_pages::wake();
        }
        _ => listeners::look_again(),
    }
}
