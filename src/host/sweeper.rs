//! Gives back the memory of values that have aged, with no call from a client.
//!
//! It keeps no list of keys, which would cost memory and go stale on RENAME, MOVE and FLUSHALL. It
//! knows only the earliest time at which any value is due. From then on it scans the keyspace, a
//! little on each tick of the server's clock, and that scan finds the next such time.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use redis_module::raw;

use super::arg::Arg;
use super::key::Key;
use super::server::Server;
use super::value::{EARLIEST_DUE, note_due};
use super::{OK, handles, timer};
use crate::base::env::Env;

/// The work of one tick. The server has ten a second.
const TIME_A_TICK: Duration = Duration::from_millis(2);
const WAKES_A_TICK: usize = 500;

/// A scan in progress.
struct Pass {
    database: c_int,
    cursor: *mut raw::RedisModuleScanCursor,
    /// A key of this database that needs more than one tick.
    unfinished: Option<Arg>,
}

/// What the scan's callback needs.
struct Tick<'a> {
    server: Server<'a>,
    deadline: Instant,
    now: u64,
    may_write: bool,
    wakes: usize,
    unfinished: Option<Arg>,
}

thread_local! {
    static PASS: RefCell<Option<Pass>> = const { RefCell::new(None) };
}

pub fn tick(server: Server) {
    if server.has(raw::REDISMODULE_CTX_FLAGS_LOADING | raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING) {
        return;
    }
    let (server, now) = (server.without_client(), server.now());
    let due = || EARLIEST_DUE.fetch_update(Relaxed, Relaxed, |due| (due <= now).then_some(u64::MAX)).is_ok();
    // SAFETY: the context is the module's own, and the cursor and the name are freed when they are done with.
    unsafe {
        let start = || Pass { database: 0, cursor: api!(RedisModule_ScanCursorCreate)(), unfinished: None };
        let Some(mut pass) = PASS.take().or_else(|| due().then(start)) else { return };
        let may_write =
            server.has(raw::REDISMODULE_CTX_FLAGS_MASTER) && api!(RedisModule_AvoidReplicaTraffic)() == 0;
        let mut tick = Tick {
            server,
            deadline: Instant::now() + TIME_A_TICK,
            now,
            may_write,
            wakes: 0,
            unfinished: None,
        };
        while Instant::now() < tick.deadline && tick.wakes < WAKES_A_TICK {
            if api!(RedisModule_SelectDb)(server.ctx, pass.database) != OK {
                return api!(RedisModule_ScanCursorDestroy)(pass.cursor);
            }
            if let Some(name) = pass.unfinished.take() {
                let key = Key::open(server, &name, raw::REDISMODULE_READ | raw::REDISMODULE_OPEN_KEY_NOTOUCH);
                visit(server.ctx, name.0, key.0, (&raw mut tick).cast());
                drop(key);
                api!(RedisModule_FreeString)(null_mut(), name.0);
            } else if api!(RedisModule_Scan)(server.ctx, pass.cursor, Some(visit), (&raw mut tick).cast())
                == 0
            {
                api!(RedisModule_ScanCursorRestart)(pass.cursor);
                // An unfinished key is then left to the next pass.
                tick.unfinished.take().inspect(|name| api!(RedisModule_FreeString)(null_mut(), name.0));
                pass.database += 1;
            }
            pass.unfinished = tick.unfinished.take();
        }
        PASS.set(Some(pass));
    }
}

unsafe extern "C" fn visit(
    _: *mut raw::RedisModuleCtx,
    name: *mut raw::RedisModuleString,
    key: *mut raw::RedisModuleKey,
    tick: *mut c_void,
) {
    // SAFETY: this gets a live name, a key that is open or null, and our tick. No command is running,
    // so nothing else refers to the value.
    unsafe {
        let tick = &mut *tick.cast::<Tick>();
        let Some(upkeep) = handles::upkeep_of(api!(RedisModule_ModuleTypeGetType)(key)) else { return };
        let (wake_time, untidy) = (upkeep.tidy)(api!(RedisModule_ModuleTypeGetValue)(key), tick.deadline);
        if untidy && tick.unfinished.is_none() {
            tick.unfinished = Some(Arg(api!(RedisModule_CreateStringFromString)(null_mut(), name)));
        }
        match wake_time {
            // Each gets a timer, so that it is replicated on its own and not in a transaction.
            Some(time) if time <= tick.now && tick.may_write => {
                timer::schedule(tick.server, upkeep.wake, &Arg(name));
                tick.wakes += 1;
                note_due(Some(tick.now));
            }
            // A replica waits for its primary, and looks again in case it has been promoted.
            Some(time) => note_due(Some(if time <= tick.now { tick.now + 1000 } else { time })),
            None => {}
        }
    }
}
