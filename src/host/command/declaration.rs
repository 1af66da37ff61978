//! What the server is told of a command. Its arity and its keys follow from its syntax.

use std::ffi::{CStr, c_int};

use redis_module::raw;

use super::dispatch::{self, Handler};
use super::part::{Part, PartKind};

pub struct Command {
    pub(in crate::host) name: String,
    pub(super) entry: raw::RedisModuleCmdFunc,
    pub(in crate::host) access: Access,
    pub(super) shows_data: bool,
    pub(super) cacheable: bool,
    /// The ACL category of its speed, if it has one.
    pub(super) speed: Option<&'static str>,
    pub(super) syntax: Vec<Part>,
    pub(super) summary: &'static CStr,
    pub(super) complexity: &'static CStr,
    pub(super) since: &'static CStr,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Writes, and is refused while the server is over `maxmemory`.
    Grow,
    /// Writes, and can only give memory back.
    Shrink,
}

impl Access {
    /// What a key spec says of a key that is used in this way.
    pub(super) fn key_flags(self) -> u32 {
        match self {
            Self::Read => raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_ACCESS,
            Self::Grow => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_INSERT,
            Self::Shrink => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_DELETE,
        }
    }
}

impl Command {
    /// The handler must check the number of arguments itself, because Redis 6.2 cannot.
    pub fn new(name: impl Into<String>, access: Access, handler: impl Handler) -> Self {
        let (name, entry) = (name.into(), dispatch::entry(handler));
        Self {
            name,
            entry,
            access,
            shows_data: false,
            cacheable: true,
            speed: Some("slow"),
            syntax: Vec::new(),
            summary: c"",
            complexity: c"",
            since: c"0.1.0",
        }
    }

    /// A write whose syntax starts with its key, a [`PartKind::SourceCount`] and the sources. The handler
    /// must check the count, and call `check_same_slot`, before it opens a key: ACLs check no key of
    /// a call with a bad count, and a cluster may route the call by its first key alone.
    pub fn with_counted_sources(name: &str, handler: impl Handler) -> Self {
        Self {
            entry: dispatch::entry_with_counted_sources(handler),
            ..Self::new(name, Access::Grow, handler)
        }
    }

    pub(super) fn counts_sources(&self) -> bool {
        self.syntax.iter().any(|part| matches!(part.kind, PartKind::SourceCount))
    }

    /// Appends parts to the syntax.
    pub fn takes(mut self, parts: impl IntoIterator<Item = Part>) -> Self {
        self.syntax.extend(parts);
        self
    }

    /// Marks a command that takes a short time however large the value is.
    pub fn fast(self) -> Self {
        Self { speed: Some("fast"), ..self }
    }

    /// Marks a write whose reply shows stored data, so that ACLs also ask for the right to read its key.
    pub fn shows_data(self) -> Self {
        Self { shows_data: true, ..self }
    }

    /// Tells clients not to cache the reply, because it can change without a write to the key.
    pub fn dont_cache(self) -> Self {
        Self { cacheable: false, ..self }
    }

    /// Leaves a command that is not fast out of `@slow` too, as RedisBloom does.
    pub fn never_slow(self) -> Self {
        Self { speed: self.speed.filter(|&speed| speed != "slow"), ..self }
    }

    pub fn about(self, summary: &'static CStr, complexity: &'static CStr) -> Self {
        Self { summary, complexity, ..self }
    }

    /// Names the release that brought the command, if that was not the first. Of two calls, the later release counts.
    pub fn since(self, since: &'static CStr) -> Self {
        Self { since: since.max(self.since), ..self }
    }

    /// The number of arguments, including the command's name. Negative means "at least".
    pub(super) fn arity(&self) -> c_int {
        let least = 1 + self.syntax.iter().map(|part| part.arity().0).sum::<usize>() as c_int;
        if self.syntax.iter().all(|part| part.arity().1) { least } else { -least }
    }

    /// The positions of the first key and of the first source.
    pub(super) fn keys(&self) -> (Option<c_int>, Option<c_int>) {
        let at = |wanted: fn(PartKind) -> bool| {
            self.syntax.iter().position(|part| wanted(part.kind)).map(|at| at as c_int + 1)
        };
        (at(|kind| matches!(kind, PartKind::Key)), at(|kind| matches!(kind, PartKind::Source)))
    }
}
