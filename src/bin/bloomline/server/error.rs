//! The server's errors, and the one place where the program tells them apart by their text.

use std::fmt;

use bloomline::base::error::Error;
use redis::RedisError;

/// An error reply that the program can work around.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// An ACL forbids the command or the key.
    NoPermission,
    /// The key already holds a filter.
    Exists,
    /// The chunk belongs to no layer of the filter that is being loaded.
    ChunkOutside,
    /// The filter takes fewer items in one call.
    TooManyItems,
    HalfLoaded,
    /// The key is missing.
    NotFound,
    /// The server no longer has the record of a key's writes.
    NoRecord,
}

impl Refusal {
    /// `None` for any other error, and for one that has since been given a context.
    pub fn of(error: &anyhow::Error) -> Option<Self> {
        let ServerError(text) = error.chain().next()?.downcast_ref()?;
        match text {
            _ if text.starts_with("NOPERM") => Some(Self::NoPermission),
            _ if *text == Error::Exists.reason() => Some(Self::Exists),
            _ if *text == Error::ChunkOutside.reason() => Some(Self::ChunkOutside),
            _ if text.starts_with("too many items") => Some(Self::TooManyItems),
            _ if text.starts_with("the filter is only partly loaded") => Some(Self::HalfLoaded),
            _ if *text == Error::NotFound.reason() => Some(Self::NotFound),
            _ if *text == Error::NoRecord.reason() => Some(Self::NoRecord),
            _ => None,
        }
    }
}

#[derive(Debug)]
struct ServerError(String);

impl fmt::Display for ServerError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for ServerError {}

/// What the server said, without the client library's words around it.
pub fn reason(error: &RedisError) -> anyhow::Error {
    anyhow::Error::new(ServerError(match (error.code(), error.detail()) {
        (Some("ERR"), Some(detail)) => detail.to_owned(),
        (Some(code), detail) => format!("{code} {}", detail.unwrap_or_default()),
        (None, _) => error.to_string(),
    }))
}
