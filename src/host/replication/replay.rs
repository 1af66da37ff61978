//! Stopping the server when a write from the primary or the AOF fails. The server itself would only
//! log the error and go on, with a filter that calls its members absent. Only a write to a key that has
//! gone is skipped, because no value is left to be wrong.

use std::ffi::c_void;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use redis_module::raw;

use super::origin::Origin;
use super::replicate::note_that_a_script_may_diverge;
use crate::base::error::{Error, Refusal};
use crate::host::api::arg::Arg;
use crate::host::api::info::Info;
use crate::host::api::log;
use crate::host::api::rare_log::RareLog;
use crate::host::api::server::{self, Server};
use crate::host::c_text;

static LOADING_AOF: AtomicBool = AtomicBool::new(false);
/// Slot imports in progress. Redis 8 sends their keys as RESTORE, and drops one that is refused.
static IMPORTS: AtomicU32 = AtomicU32::new(0);

/// Whether a value that the server loads or copies may be from a file, a primary or a slot import.
pub fn callback_may_be_replay(server: Server) -> bool {
    IMPORTS.load(Relaxed) > 0
        || server.has(raw::REDISMODULE_CTX_FLAGS_SLAVE | raw::REDISMODULE_CTX_FLAGS_LOADING)
}

const SKIPPED_TRANSACTION: &str = "; if the server has skipped a transaction above, let the default user run \
    it, as in \"user default off ~* &* +@all\"";

fn describe(name: &Arg, key: Option<&Arg>) -> String {
    format!(
        "{} {}",
        name.bytes().to_ascii_uppercase().escape_ascii(),
        key.map(Arg::to_string).unwrap_or_default()
    )
}

/// Whether the server has refused a command of the AOF that it is loading. A key that is missing after that
/// may be one that should have been created.
fn aof_has_a_gap() -> bool {
    LOADING_AOF.load(Relaxed) && errors_to_primary() > 0
}

/// Whether a replayed command is part of a slot import on Valkey. An error cancels that, and the source keeps the
/// slots, so there is no need to skip or to stop.
fn is_valkey_import(server: Server) -> bool {
    server::is_valkey() && !server.has(raw::REDISMODULE_CTX_FLAGS_SLAVE | raw::REDISMODULE_CTX_FLAGS_LOADING)
}

/// Whether a failed command is a replayed write to a key that this server no longer has, as after an
/// eviction. If so, it is logged.
#[cold]
pub fn can_skip(server: Server, name: &Arg, key: Option<&Arg>, error: &Error) -> bool {
    static SKIPS: RareLog = RareLog::new();
    let skips = error.is_missing_key()
        && server.origin() == Origin::Replay
        && !aof_has_a_gap()
        && !is_valkey_import(server);
    if skips {
        SKIPS.warn(format_args!(
            "skipped a write from the primary or the AOF, because its key is missing here: {}",
            describe(name, key)
        ));
    }
    skips
}

/// Stops the server if the command that failed had succeeded elsewhere.
#[cold]
pub fn command_failed(server: Server, name: &Arg, key: Option<&Arg>, error: &Error) {
    let lost = match server.origin() {
        Origin::Client => {
            if error.refusal().is_some() && server.script_will_run_again() {
                note_that_a_script_may_diverge();
            }
            false
        }
        // Other errors happened when the script first ran, too.
        Origin::ReplayedScript => error.refusal() == Some(Refusal::Memory) || *error == Error::Internal,
        Origin::Replay => !is_valkey_import(server),
    };
    if lost {
        let advice = if aof_has_a_gap() { SKIPPED_TRANSACTION } else { "" };
        stop(format_args!("{}: {error}{advice}", describe(name, key)));
    }
}

/// Stops the server if the COPY or RESTORE that failed had succeeded elsewhere. The server deals
/// with a failure in an RDB file itself.
pub fn callback_failed(server: Server, failure: String) {
    let loading = server.has(raw::REDISMODULE_CTX_FLAGS_LOADING | raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING);
    if LOADING_AOF.load(Relaxed) || !loading && server.has(raw::REDISMODULE_CTX_FLAGS_READONLY) {
        stop(failure);
    }
    if !loading && callback_may_be_replay(server) {
        stop_if_the_primary_gets_the_error(server, failure);
    }
}

/// A writable replica and an importing node also serve clients, whose errors must not stop them.
/// The server counts the error replies to a primary, so that tells whose command it was.
fn stop_if_the_primary_gets_the_error(server: Server, failure: String) {
    unsafe extern "C" fn check(_: *mut raw::RedisModuleCtx, data: *mut c_void) {
        // SAFETY: `data` is the box made below, and a timer fires once.
        let (before, failure) = *unsafe { Box::from_raw(data.cast::<(u64, String)>()) };
        if errors_to_primary() > before {
            stop(failure);
        }
    }
    let data = Box::into_raw(Box::new((errors_to_primary(), failure)));
    // SAFETY: the context is live, and the timer frees the box.
    unsafe { api!(RedisModule_CreateTimer)(server.ctx, 0, Some(check), data.cast()) };
}

/// The commands that the server rejects while it is over `maxmemory`.
static GROWING_COMMANDS: OnceLock<Vec<String>> = OnceLock::new();

/// A replica that is held to its own `maxmemory` rejects the primary's commands before they reach the
/// module. Only its statistics show that: ours were rejected while the primary got errors.
pub fn stop_if_the_server_rejected_a_write(server: Server) {
    static LAST: Mutex<Option<(u64, u64)>> = Mutex::new(None);
    const LIMITED_REPLICA: u32 = raw::REDISMODULE_CTX_FLAGS_SLAVE | raw::REDISMODULE_CTX_FLAGS_MAXMEMORY;
    let now = (server.flags() & LIMITED_REPLICA == LIMITED_REPLICA).then(|| {
        let stats = Info::read(c"commandstats");
        let rejected = |name: &String| stats.part(&c_text(format_args!("cmdstat_{name}")), "rejected_calls");
        (errors_to_primary(), GROWING_COMMANDS.get().into_iter().flatten().map(rejected).sum())
    });
    let last = LAST.lock().map_or(None, |mut last| std::mem::replace(&mut *last, now));
    if last.zip(now).is_some_and(|(last, now)| now.0 > last.0 && now.1 > last.1) {
        stop(
            "the server rejected it, because this replica is over its maxmemory; see replica-ignore-maxmemory",
        );
    }
}

fn errors_to_primary() -> u64 {
    Info::read(c"stats").number(c"unexpected_error_replies")
}

fn stop(failure: impl Display) -> ! {
    log::warn(format_args!(
        "stopping, because a write from the primary or the AOF failed, and a value without it would give \
         wrong answers: {failure}"
    ));
    std::process::exit(1)
}

/// Names the commands that can take memory.
pub fn watch(growing: impl Iterator<Item = String>) {
    GROWING_COMMANDS.get_or_init(|| growing.chain(["copy".into(), "restore".into()]).collect());
}

pub fn on_loading(server: Server, step: u64) {
    LOADING_AOF.store(step == raw::REDISMODULE_SUBEVENT_LOADING_AOF_START, Relaxed);
    // This takes the first reading of a new replica's statistics.
    stop_if_the_server_rejected_a_write(server);
}

pub fn on_slot_migration(step: u64) {
    let running = IMPORTS.load(Relaxed);
    match step {
        raw::REDISMODULE_SUBEVENT_CLUSTER_SLOT_MIGRATION_IMPORT_STARTED => {
            IMPORTS.store(running + 1, Relaxed)
        }
        raw::REDISMODULE_SUBEVENT_CLUSTER_SLOT_MIGRATION_IMPORT_FAILED
        | raw::REDISMODULE_SUBEVENT_CLUSTER_SLOT_MIGRATION_IMPORT_COMPLETED => {
            IMPORTS.store(running.saturating_sub(1), Relaxed)
        }
        _ => {}
    }
}
