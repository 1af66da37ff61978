//! The server as a value's surroundings: in a command, in a write that may need the time, and in a callback.

use std::cell::OnceCell;

use redis_module::raw;

use super::api::server::{self, Server};
use super::memory::guard;
use super::replication::replay;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::memory::cost::Cost;

impl Env for Server<'_> {
    fn now(&self) -> u64 {
        // SAFETY: this only reads the clock.
        unsafe { api!(RedisModule_Milliseconds)() }.try_into().unwrap_or(0)
    }

    fn admit(&self, extra: Cost, held: u64) -> Result<()> {
        guard::admit(*self, extra, held, || self.is_replay())
    }

    fn is_replay(&self) -> bool {
        self.origin().is_replay()
    }

    /// A script that is run again later would meet another time.
    fn check_clock(&self) -> Result<()> {
        if self.script_will_run_again() && !self.is_replay() { Err(Error::ClockInScript) } else { Ok(()) }
    }

    /// Redis 6.2 compresses strings with 32-bit lengths. What a file already holds must still load.
    fn check_string(&self, bytes: u64) -> Result<()> {
        let too_long =
            bytes > u32::MAX.into() && server::is_redis_6() && !self.has(raw::REDISMODULE_CTX_FLAGS_LOADING);
        if too_long { Err(Error::LayerUnreadable) } else { Ok(()) }
    }
}

/// The surroundings in a data type's callback, which is not told what client it serves.
pub(super) struct CallbackEnv<'a>(pub Server<'a>);

impl Env for CallbackEnv<'_> {
    fn now(&self) -> u64 {
        self.0.now()
    }

    fn admit(&self, extra: Cost, held: u64) -> Result<()> {
        guard::admit(self.0, extra, held, || self.is_replay())
    }

    fn is_replay(&self) -> bool {
        replay::callback_may_be_replay(self.0)
    }

    fn check_string(&self, bytes: u64) -> Result<()> {
        self.0.check_string(bytes)
    }
}

/// The surroundings of one write. Its clock stands still, so that replicas can be told one time.
pub struct WriteEnv<'a> {
    server: Server<'a>,
    /// The time given in the command. It is used only if the command comes from the primary or the AOF.
    named_time: Option<u64>,
    now: OnceCell<u64>,
    guarded: bool,
}

impl<'a> WriteEnv<'a> {
    #[inline(always)]
    pub fn new(server: Server<'a>, named_time: Option<u64>) -> Self {
        Self { server, named_time, now: OnceCell::new(), guarded: true }
    }

    /// For a write that is dated `time`, whatever the clock says.
    pub fn at(server: Server<'a>, time: u64) -> Self {
        Self { now: time.into(), ..Self::new(server, Some(time)) }
    }

    pub fn server(&self) -> Server<'a> {
        self.server
    }

    /// For the rest of a write that must not be refused halfway.
    pub fn without_memory_guard(self) -> Self {
        Self { guarded: false, ..self }
    }
}

impl Env for WriteEnv<'_> {
    fn now(&self) -> u64 {
        *self
            .now
            .get_or_init(|| self.named_time.filter(|_| self.is_replay()).unwrap_or_else(|| self.server.now()))
    }

    fn admit(&self, extra: Cost, held: u64) -> Result<()> {
        if self.guarded { self.server.admit(extra, held) } else { Ok(()) }
    }

    fn is_replay(&self) -> bool {
        self.server.is_replay()
    }

    fn knows_write_time(&self) -> bool {
        self.named_time.is_some() || !self.is_replay()
    }

    fn check_clock(&self) -> Result<()> {
        self.server.check_clock()
    }

    fn check_string(&self, bytes: u64) -> Result<()> {
        self.server.check_string(bytes)
    }
}
