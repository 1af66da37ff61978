//! Gives back the memory of values that have aged, with no call from a client.
//!
//! It keeps no list of keys, which would cost memory and go stale on RENAME, MOVE and FLUSHALL. It
//! knows only the earliest time at which any value is due. From then on it scans the keyspace, a
//! little about ten times a second, and that scan finds the next such time.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use redis_module::raw;

use super::{stats, timer};
use crate::base::env::Env;
use crate::host::api::arg::Arg;
use crate::host::api::keyspace::{self, Scan};
use crate::host::api::server::Server;
use crate::host::key::handles;
use crate::host::key::open_key::Key;
use crate::host::key::value::{EARLIEST_DUE, note_due};

/// The work of one tick. There are at most about ten a second, whatever the server's `hz`.
const TIME_A_TICK: Duration = Duration::from_millis(2);
const WAKES_A_TICK: usize = 500;

/// A key can be renamed or moved to behind the cursor of a long scan, so another follows after this time.
const LOOK_AGAIN_MS: u64 = 600_000;

/// A scan in progress.
struct Pass {
    /// The databases that are left. The last is being scanned.
    scans: Vec<Scan>,
    started: u64,
}

/// One turn of work.
struct Tick<'a> {
    server: Server<'a>,
    deadline: Instant,
    now: u64,
    may_write: bool,
    wakes: usize,
}

thread_local! {
    /// It is not dropped at exit, when the server's API may be gone.
    static PASS: ManuallyDrop<Cell<Option<Pass>>> = const { ManuallyDrop::new(Cell::new(None)) };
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
            self.visit(name.0, key.0);
            drop(key);
            api!(RedisModule_FreeString)(null_mut(), name.0);
        }
    }

    fn scan(&mut self) {
        let (server, now) = (self.server, self.now);
        let is_due =
            || EARLIEST_DUE.fetch_update(Relaxed, Relaxed, |due| (due <= now).then_some(u64::MAX)).is_ok();
        let start =
            || Pass { scans: keyspace::databases(server).iter().map(Scan::of).collect(), started: now };
        let running = PASS.with(|pass| pass.take());
        let Some(mut pass) = running.or_else(|| (now >= REST_UNTIL.get() && is_due()).then(start)) else {
            return;
        };
        while Instant::now() < self.deadline && self.wakes < WAKES_A_TICK {
            let Some(scan) = pass.scans.last_mut() else {
                REST_UNTIL.set(now + now.saturating_sub(pass.started));
                note_due((now != pass.started && stats::VALUES.get() > 0).then_some(now + LOOK_AGAIN_MS));
                return;
            };
            // SAFETY: the scan passes a live name, and a key that is open or null.
            if !scan.step(server, |name, key| unsafe { self.visit(name, key) }) {
                pass.scans.pop();
            }
        }
        PASS.with(|place| place.set(Some(pass)));
    }

    /// # Safety
    ///
    /// The name is live, and the key is open or null.
    unsafe fn visit(&mut self, name: *mut raw::RedisModuleString, key: *mut raw::RedisModuleKey) {
        // SAFETY: as the caller promises. No command is running, so nothing else refers to the value.
        unsafe {
            let Some(upkeep) = handles::upkeep_of(api!(RedisModule_ModuleTypeGetType)(key)) else { return };
            let (wake_time, untidy) = (upkeep.tidy)(api!(RedisModule_ModuleTypeGetValue)(key), self.deadline);
            if untidy && UNFINISHED.with_borrow(Option::is_none) {
                let name = Arg(api!(RedisModule_CreateStringFromString)(null_mut(), name));
                UNFINISHED.set(Some((api!(RedisModule_GetSelectedDb)(self.server.ctx), name)));
            }
            match wake_time {
                // Each gets a timer, so that it is replicated on its own and not in a transaction.
                Some(time) if time <= self.now && self.may_write => {
                    timer::schedule(self.server, upkeep.wake, &Arg(name));
                    self.wakes += 1;
                }
                // A replica waits for its primary, and looks again in case it has been promoted.
                Some(time) => note_due(Some(if time <= self.now { self.now + 1000 } else { time })),
                None => {}
            }
        }
    }
}
