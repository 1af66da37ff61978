//! The parts of a command's syntax.

use std::ffi::CStr;

use redis_module::raw;

/// One argument, as COMMAND DOCS shows it.
#[derive(Clone, Copy)]
pub struct Part {
    pub(super) name: &'static CStr,
    pub(super) kind: PartKind,
    pub(super) token: Option<&'static CStr>,
    pub(super) flags: u32,
}

#[derive(Clone, Copy)]
pub enum PartKind {
    /// The first key, which a writing command writes.
    Key,
    /// The number of the sources that follow. Without it they run to the last argument.
    SourceCount,
    /// Further keys, which are only read.
    Source,
    String,
    Integer,
    Double,
    Word,
    OneOf(&'static [Part]),
    /// Parts that go together.
    Block(&'static [Part]),
}

impl Part {
    pub const fn new(name: &'static CStr, kind: PartKind) -> Self {
        Self { name, kind, token: None, flags: 0 }
    }

    /// A keyword that takes no value.
    pub const fn word(token: &'static CStr) -> Self {
        Self::new(token, PartKind::Word).after(token)
    }

    pub const fn after(self, token: &'static CStr) -> Self {
        Self { token: Some(token), ..self }
    }

    pub const fn optional(self) -> Self {
        Self { flags: self.flags | raw::REDISMODULE_CMD_ARG_OPTIONAL, ..self }
    }

    pub const fn repeated(self) -> Self {
        Self { flags: self.flags | raw::REDISMODULE_CMD_ARG_MULTIPLE, ..self }
    }

    /// Whether `word` is this part's keyword, in any letter case.
    pub fn matches(&self, word: &[u8]) -> bool {
        self.token.is_some_and(|token| word.eq_ignore_ascii_case(token.to_bytes()))
    }

    /// Whether a value follows the keyword.
    pub fn takes_value(&self) -> bool {
        !matches!(self.kind, PartKind::Word)
    }

    /// The fewest arguments that the part takes, and whether it always takes just so many.
    pub(super) fn arity(&self) -> (usize, bool) {
        if self.flags & raw::REDISMODULE_CMD_ARG_OPTIONAL != 0 {
            return (0, false);
        }
        let (values, fixed) = match self.kind {
            PartKind::OneOf(choices) => {
                (choices.iter().map(|choice| choice.arity().0).min().unwrap_or(0), false)
            }
            PartKind::Block(parts) => (parts.iter().map(|part| part.arity().0).sum(), true),
            _ => (self.takes_value().into(), true),
        };
        (values + usize::from(self.token.is_some()), fixed && self.flags == 0)
    }
}
