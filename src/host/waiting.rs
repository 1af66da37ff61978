//! Blocking one client, and not the server, while a thread maps the pages that its call will use.
//!
//! The call does nothing until then, and afterwards runs from the start. So it is still atomic, and
//! takes effect when it is answered.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use redis_module::raw;

use super::arg::Arg;
use super::client::ClientId;
use super::key::Key;
use super::mapper::{self, Mapping};
use super::reply::Reply;
use super::server::{self, Server};
use super::{OK, huge_pages, stats};
use crate::base::error::{Error, Result};
use crate::base::faults::Faults;
use crate::base::pages::Touch;

const POLL_MS: i64 = 1;
/// Mapping this many pages is slow on any machine, so the client waits without a [`TRIAL`].
const SURELY_SLOW_PAGES: usize = 48 << 10;
/// The main thread maps pages for this long, to learn how long all of them would take.
const TRIAL: Duration = Duration::from_millis(25);
/// If mapping all the pages would stop the server for longer than this, a thread does it while the client
/// waits.
const LONGEST_STOP: Duration = Duration::from_millis(45);
/// Room for a few short commands behind the call.
const MOST_UNREAD_BYTES: u64 = 16 << 10;
/// The server goes on reading from a blocked client, and would cut it off at its limit on buffers. So a
/// wait ends when the client has sent this much more.
const MOST_QUEUED_BYTES: u64 = 256 << 10;

struct Wait {
    blocked: *mut raw::RedisModuleBlockedClient,
    client: ClientId,
    /// The most memory that the client may take while it waits.
    most_memory: u64,
    /// Keeps the layers that the call will add.
    _faults: Faults,
    touch: Touch,
    mapping: Mapping,
}

thread_local! {
    /// What [`Server::map_pages`] leaves for [`block`].
    static POSTPONED: Cell<Option<(Faults, Touch)>> = const { Cell::new(None) };
    static WAITS: RefCell<Vec<Wait>> = const { RefCell::new(Vec::new()) };
}

impl Server<'_> {
    /// Sees to it that the pages which `foresee` names are mapped before the call goes on. The handler
    /// must return [`Error::Postponed`] at once, and otherwise keep the result until it ends.
    #[inline(never)]
    pub fn map_pages(self, touch: Touch, foresee: impl FnOnce() -> Faults) -> Result<Option<Faults>> {
        // SAFETY: the context is live.
        let has_waited = unsafe { api!(RedisModule_IsBlockedReplyRequest)(self.ctx) } != 0;
        let Some(faults) = (!has_waited).then(foresee).filter(Faults::are_many) else { return Ok(None) };
        if !self.may_block(touch) {
            // This still takes less time than a fault for each page.
            faults.sets.iter().for_each(|set| _ = set.map(touch, huge_pages::are_wanted(), |_| true));
            return Ok(Some(faults));
        }
        if faults.pages() < SURELY_SLOW_PAGES && map_if_quick(&faults, touch) {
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
        // One that has sent much more would pile its calls up, and lose them all if it then hung up.
        !self.has(never)
            && self.may_run_late(touch)
            && (touch == Touch::Write || !self.client().caches())
            && self.client().unread(self).is_some_and(|bytes| bytes <= MOST_UNREAD_BYTES)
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

/// Maps the pages on this thread, unless a trial shows that to be slow. Returns whether it mapped them.
fn map_if_quick(faults: &Faults, touch: Touch) -> bool {
    let (start, all, mut mapped) = (Instant::now(), faults.pages() as u32, 0);
    let mut is_quick = |next_pages: usize| {
        let on_time = start.elapsed() < TRIAL || start.elapsed() * all < LONGEST_STOP * mapped;
        mapped += next_pages as u32;
        on_time
    };
    faults.sets.iter().all(|set| set.map(touch, huge_pages::are_wanted(), &mut is_quick))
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
    let Some((mut faults, touch)) = POSTPONED.take() else { return };
    let mapping = mapper::start(std::mem::take(&mut faults.sets), touch, huge_pages::are_wanted());
    // SAFETY: the context is that of a client that may be blocked. `poll` unblocks it.
    let blocked =
        unsafe { api!(RedisModule_BlockClient)(server.ctx, resume, Some(unblocked), Some(free), 0) };
    let client = server.client();
    let most_memory = client.memory(server).unwrap_or(0) + MOST_QUEUED_BYTES;
    let wait = Wait { blocked, client, most_memory, _faults: faults, touch, mapping };
    stats::PAGE_WAITS.add(1);
    if WAITS.with_borrow(Vec::is_empty) {
        poll_soon(server.ctx);
    }
    WAITS.with_borrow_mut(|waits| waits.push(wait));
}

impl Wait {
    fn is_over(&self, server: Server) -> bool {
        let Some(memory) = self.client.memory(server) else {
            // The client has hung up.
            self.mapping.cancel();
            return true;
        };
        // SAFETY: this only reads the server's state.
        let paused = self.touch == Touch::Write && unsafe { api!(RedisModule_AvoidReplicaTraffic)() } != 0;
        !paused && (self.mapping.is_over() || memory > self.most_memory)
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
        for wait in waits.extract_if(.., |wait| wait.is_over(Server::new(ctx))) {
            api!(RedisModule_UnblockClient)(wait.blocked, Box::into_raw(Box::new(wait)).cast());
        }
        if !waits.is_empty() {
            poll_soon(ctx);
        }
    });
}
