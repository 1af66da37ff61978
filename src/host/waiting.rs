//! Holding one client up, and not the server, while a thread maps the pages that its call will use.
//!
//! The call does nothing until then, and afterwards runs from the start. So it is still atomic, and
//! takes effect when it is answered.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use redis_module::raw;

use super::arg::Arg;
use super::client::ClientId;
use super::key::Key;
use super::reply::Reply;
use super::server::{self, Server};
use super::{OK, background, huge_pages, stats};
use crate::base::error::{Error, Result};
use crate::base::faults::{Faults, PageSet};
use crate::base::pages::{LazyBlocks, Touch};

const POLL_MS: i64 = 1;
/// So many pages take too long on any machine, and need no trial.
const SURELY_SLOW_PAGES: usize = 48 << 10;
/// The main thread maps pages for this long, to learn how long all of them would take.
const TRIAL: Duration = Duration::from_millis(25);
/// If that is longer than this, the client waits.
const LONGEST_STOP: Duration = Duration::from_millis(45);
/// The server goes on reading from a blocked client, and hangs up when it has 1 GB. So a wait ends when the
/// client has sent about this many more calls, or this many bytes.
const MOST_QUEUED_CALLS: u64 = 4;
const MOST_QUEUED_BYTES: u64 = 128 << 20;

/// Pages for the thread to map. It holds `running` until it has done so.
struct Job {
    sets: Vec<PageSet>,
    touch: Touch,
    running: Arc<()>,
}

struct Wait {
    blocked: *mut raw::RedisModuleBlockedClient,
    client: ClientId,
    /// The most memory that the client may take while it waits.
    most_memory: u64,
    /// Keeps the layers that the call will add.
    _faults: Faults,
    touch: Touch,
    running: Weak<()>,
}

thread_local! {
    /// What [`Server::map_pages`] leaves for [`block`].
    static POSTPONED: Cell<Option<(Faults, Touch)>> = const { Cell::new(None) };
    static WAITS: RefCell<Vec<Wait>> = const { RefCell::new(Vec::new()) };
    /// The latest clients that sent too much during a wait. They are not blocked again.
    static FLOODERS: RefCell<VecDeque<ClientId>> = const { RefCell::new(VecDeque::new()) };
}

fn mapper() -> Option<&'static Sender<Job>> {
    static SENDER: OnceLock<Option<Sender<Job>>> = OnceLock::new();
    let start = || {
        let (sender, jobs) = mpsc::channel::<Job>();
        let work = move || {
            for Job { sets, touch, running } in jobs {
                // A layer may be freed meanwhile. Mapping pages changes no byte, so one late piece is harmless.
                let go_on = |layer, _| {
                    std::thread::yield_now();
                    LazyBlocks::lock().contains(layer)
                };
                sets.iter().for_each(|set| _ = set.map(touch, huge_pages::are_wanted(), go_on));
                drop(running);
            }
        };
        background::spawn("bf_map_pages", work).map(|_| sender)
    };
    SENDER.get_or_init(start).as_ref()
}

impl Server<'_> {
    /// Sees to it that the pages which `foresee` names are mapped before the call goes on. The handler
    /// must return [`Error::Postponed`] at once, and otherwise keep the result until it ends.
    #[inline(never)]
    pub fn map_pages(self, touch: Touch, foresee: impl FnOnce() -> Faults) -> Result<Option<Faults>> {
        // SAFETY: the context is live.
        let has_waited = unsafe { api!(RedisModule_IsBlockedReplyRequest)(self.ctx) } != 0;
        let Some(faults) = (!has_waited).then(foresee).filter(Faults::are_many) else { return Ok(None) };
        let (all, hopeless) = (faults.pages() as f64, faults.pages() >= SURELY_SLOW_PAGES);
        // Calls would pile up behind a short wait, and then stop the server for longer than it saves.
        let may_block =
            self.may_block(touch) && (hopeless || !self.client().is_pipelining(self)) && mapper().is_some();
        let (start, mut begun) = (Instant::now(), 0.0);
        // Mapping them here still takes less time than a fault for each.
        let mut go_on = |_, pages: usize| {
            let (spent, done) = (start.elapsed().as_secs_f64(), begun);
            begun += pages as f64;
            let is_quick = spent < TRIAL.as_secs_f64() || spent * all < LONGEST_STOP.as_secs_f64() * done;
            !may_block || is_quick && !hopeless
        };
        if faults.sets.iter().all(|set| set.map(touch, huge_pages::are_wanted(), &mut go_on)) {
            return Ok(Some(faults));
        }
        POSTPONED.set(Some((faults, touch)));
        Err(Error::Postponed)
    }

    fn may_block(self, touch: Touch) -> bool {
        let never = raw::REDISMODULE_CTX_FLAGS_LUA
            | raw::REDISMODULE_CTX_FLAGS_MULTI
            | raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING
            | raw::REDISMODULE_CTX_FLAGS_REPLICATED;
        // A client that caches could be told of a change while it waits, and then keep the late answer.
        !self.has(never)
            && self.may_run_late(touch)
            && (touch == Touch::Write || !self.client().caches())
            && !FLOODERS.with_borrow(|clients| clients.contains(&self.client()))
    }

    /// Redis 6.2 does not replicate a late write, and on 7.0 a WAIT after it would not cover it.
    fn may_run_late(self, touch: Touch) -> bool {
        // SAFETY: the pointer is written once, while the module loads. Redis 7.2 added the function.
        let is_recent = unsafe { raw::RedisModule_BlockClientSetPrivateData }.is_some();
        match touch {
            Touch::Read => !self.has(raw::REDISMODULE_CTX_FLAGS_LOADING),
            Touch::Write => {
                self.may_write_unasked() && (is_recent || !server::is_redis_6() && !self.has_listeners())
            }
        }
    }

    /// Refuses a call that has waited, if the server would no longer have let it run.
    pub(super) fn check_after_waiting(self, key: Option<&Arg>) -> Result<()> {
        // SAFETY: in a reply callback this is the wait that `poll` handed over.
        let touch =
            unsafe { (*api!(RedisModule_GetBlockedClientPrivateData)(self.ctx).cast::<Wait>()).touch };
        // A key that has gone may have moved to another node.
        let has_moved = self.has(raw::REDISMODULE_CTX_FLAGS_CLUSTER)
            && key.is_some_and(|key| Key::open(self, key, raw::REDISMODULE_READ).0.is_null());
        if self.may_run_late(touch) && !has_moved { Ok(()) } else { Err(Error::Overtaken) }
    }
}

/// Blocks the client whose handler has returned [`Error::Postponed`]. `resume` runs its call again.
pub(super) fn block(server: Server, resume: raw::RedisModuleCmdFunc) {
    unsafe extern "C" fn unblocked(
        ctx: *mut raw::RedisModuleCtx,
        _: *mut *mut raw::RedisModuleString,
        _: c_int,
    ) -> c_int {
        // SAFETY: the server passes the context of the client that CLIENT UNBLOCK named.
        unsafe { Reply::Error(Error::Overtaken).send(ctx) };
        OK
    }
    unsafe extern "C" fn free(_: *mut raw::RedisModuleCtx, wait: *mut c_void) {
        // SAFETY: this is the box that `poll` made, and the server frees it once, on the main thread.
        drop(unsafe { Box::from_raw(wait.cast::<Wait>()) });
    }
    let Some(((mut faults, touch), mapper)) = POSTPONED.take().zip(mapper()) else { return };
    let job = Job { sets: std::mem::take(&mut faults.sets), touch, running: Arc::new(()) };
    // SAFETY: the context is that of a client that may be blocked. `poll` unblocks it.
    let blocked =
        unsafe { api!(RedisModule_BlockClient)(server.ctx, resume, Some(unblocked), Some(free), 0) };
    let (client, held) = (server.client(), server.client().memory(server).unwrap_or(0));
    let most_memory = held + (held * MOST_QUEUED_CALLS).min(MOST_QUEUED_BYTES);
    let wait =
        Wait { blocked, client, most_memory, _faults: faults, touch, running: Arc::downgrade(&job.running) };
    // If the thread has ended, the job is dropped and the wait is over.
    let _ = mapper.send(job);
    stats::PAGE_WAITS.add(1);
    if WAITS.with_borrow(Vec::is_empty) {
        poll_soon(server.ctx);
    }
    WAITS.with_borrow_mut(|waits| waits.push(wait));
}

impl Wait {
    fn is_flooded(&self, server: Server) -> bool {
        let flooded = self.client.memory(server) > Some(self.most_memory);
        if flooded {
            FLOODERS.with_borrow_mut(|clients| {
                clients.push_front(self.client);
                clients.truncate(256);
            });
        }
        flooded
    }
}

fn poll_soon(ctx: *mut raw::RedisModuleCtx) {
    // SAFETY: the context is live.
    unsafe { api!(RedisModule_CreateTimer)(ctx, POLL_MS, Some(poll), null_mut()) };
}

/// Unblocks the clients whose pages are mapped. A write also waits for the end of CLIENT PAUSE.
unsafe extern "C" fn poll(ctx: *mut raw::RedisModuleCtx, _: *mut c_void) {
    // SAFETY: each blocked client is unblocked once, even if it has hung up.
    WAITS.with_borrow_mut(|waits| unsafe {
        let paused = api!(RedisModule_AvoidReplicaTraffic)() != 0;
        let is_over = |wait: &mut Wait| {
            (wait.touch == Touch::Read || !paused)
                && (wait.running.strong_count() == 0 || wait.is_flooded(Server::new(ctx)))
        };
        for wait in waits.extract_if(.., is_over) {
            api!(RedisModule_UnblockClient)(wait.blocked, Box::into_raw(Box::new(wait)).cast());
        }
        if !waits.is_empty() {
            poll_soon(ctx);
        }
    });
}
