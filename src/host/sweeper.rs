//! Gives back the memory of values that have aged, with no call from a client.
//!
//! It keeps no list of keys, which would cost memory and go stale on RENAME, MOVE and FLUSHALL. It
//! knows only the earliest time at which any value is due. From then on it scans the keyspace, a
//! little on each tick of the server's clock, and that scan finds the next such time.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use redis_module::raw;

use super::arg::Arg;
use super::key::Key;
use super::server::Server;
use super::value::{EARLIEST_DUE, note_due};
use super::{OK, handles, stats, timer};
use crate::base::env::Env;

/// The work of one tick. The server has ten a second.
const TIME_A_TICK: Duration = Duration::from_millis(2);
const WAKES_A_TICK: usize = 500;

/// A key can be renamed or moved to behind the cursor of a long scan, so another follows after this time.
const LOOK_AGAIN_MS: u64 = 600_000;

/// A scan in progress.
struct Pass {
    database: c_int,
    cursor: *mut raw::RedisModuleScanCursor,
    started: u64,
}

/// What the scan's callback needs.
struct Tick<'a> {
    server: Server<'a>,
    deadline: Instant,
    now: u64,
    may_write: bool,
    wakes: usize,
}

thread_local! {
    static PASS: RefCell<Option<Pass>> = const { RefCell::new(None) };
    /// The database and the name of a key that needs more than one tick.
    static UNFINISHED: RefCell<Option<(c_int, Arg)>> = const { RefCell::new(None) };
    /// A pass is followed by a rest of its own length, so a large keyspace is not scanned all the time.
    static REST_UNTIL: Cell<u64> = const { Cell::new(0) };
}

pub fn tick(server: Server) {
    if server.has(raw::REDISMODULE_CTX_FLAGS_LOADING | raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING) {
        return;
    }
    let (server, now, start) = (server.without_client(), server.now(), Instant::now());
    let may_write = server.may_write_unasked();
    let mut tick = Tick { server, deadline: start + TIME_A_TICK / 2, now, may_write, wakes: 0 };
    tick.go_on_with_unfinished_key();
    tick.deadline = start + TIME_A_TICK;
    tick.scan();
}

impl Tick<'_> {
    fn go_on_with_unfinished_key(&mut self) {
        let Some((database, name)) = UNFINISHED.take() else { return };
        // SAFETY: the context is the module's own, and the name is ours to free.
        unsafe {
            api!(RedisModule_SelectDb)(self.server.ctx, database);
            let key =
                Key::open(self.server, &name, raw::REDISMODULE_READ | raw::REDISMODULE_OPEN_KEY_NOTOUCH);
            visit(self.server.ctx, name.0, key.0, std::ptr::from_mut(self).cast());
            drop(key);
            api!(RedisModule_FreeString)(null_mut(), name.0);
        }
    }

    fn scan(&mut self) {
        let (ctx, now) = (self.server.ctx, self.now);
        let is_due =
            || EARLIEST_DUE.fetch_update(Relaxed, Relaxed, |due| (due <= now).then_some(u64::MAX)).is_ok();
        // SAFETY: the context is the module's own, and the cursor is freed when its pass ends.
        unsafe {
            let start = || Pass { database: 0, cursor: api!(RedisModule_ScanCursorCreate)(), started: now };
            let Some(mut pass) = PASS.take().or_else(|| (now >= REST_UNTIL.get() && is_due()).then(start))
            else {
                return;
            };
            while Instant::now() < self.deadline && self.wakes < WAKES_A_TICK {
                if api!(RedisModule_SelectDb)(ctx, pass.database) != OK {
                    REST_UNTIL.set(now + now.saturating_sub(pass.started));
                    note_due((now != pass.started && stats::VALUES.get() > 0).then_some(now + LOOK_AGAIN_MS));
                    return api!(RedisModule_ScanCursorDestroy)(pass.cursor);
                }
                if api!(RedisModule_Scan)(ctx, pass.cursor, Some(visit), std::ptr::from_mut(self).cast()) == 0
                {
                    api!(RedisModule_ScanCursorRestart)(pass.cursor);
                    pass.database += 1;
                }
            }
            PASS.set(Some(pass));
        }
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
        if untidy && UNFINISHED.with_borrow(Option::is_none) {
            let name = Arg(api!(RedisModule_CreateStringFromString)(null_mut(), name));
            UNFINISHED.set(Some((api!(RedisModule_GetSelectedDb)(tick.server.ctx), name)));
        }
        match wake_time {
            // Each gets a timer, so that it is replicated on its own and not in a transaction.
            Some(time) if time <= tick.now && tick.may_write => {
                timer::schedule(tick.server, upkeep.wake, &Arg(name));
                tick.wakes += 1;
            }
            // A replica waits for its primary, and looks again in case it has been promoted.
            Some(time) => note_due(Some(if time <= tick.now { tick.now + 1000 } else { time })),
            None => {}
        }
    }
}
