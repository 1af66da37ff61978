//! Replies. A handler returns one whole, so an error can never follow half of a reply.

use std::borrow::Cow;
use std::ffi::{CStr, c_long};

use arrayvec::ArrayVec;
use redis_module::raw;
use smallvec::SmallVec;

use crate::base::error::Error;
use crate::host::api::server::Server;
use crate::host::c_text;
use crate::host::upkeep::stats;
use crate::sketch::filter::batch::Answers;

/// A short list needs no allocation.
pub type List<T> = SmallVec<[T; 2]>;

pub enum Reply<'a> {
    Ok,
    Null,
    Bool(bool),
    Integer(u64),
    Double(f64),
    Bytes(Cow<'a, [u8]>),
    Array(Vec<Reply<'a>>),
    Map(Vec<(&'static CStr, Reply<'a>)>),
    /// A map of these names to numbers, which needs no allocation.
    Figures(&'static [&'static CStr], ArrayVec<u64, 9>),
    /// RESP3 has the name and the value as a map; RESP2 has an array of the value alone.
    Field(&'static CStr, Box<Reply<'a>>),
    /// An answer for each item, then the error that stopped the rest.
    Answers(Answers, Option<Error>),
    /// A number for each item, then the error that stopped the rest.
    Integers(List<i64>, Option<Error>),
    Doubles(List<f64>),
    /// Strings and nulls.
    Strings(List<Option<Box<[u8]>>>),
    /// A flat array of strings, each followed by its number if the flag says so.
    Ranking(Vec<(&'a [u8], u32)>, bool),
    Error(Error),
}

impl Reply<'_> {
    /// The error that ends a list of answers.
    #[inline(always)]
    pub(super) fn error(&self) -> Option<&Error> {
        if let Self::Answers(_, error) | Self::Integers(_, error) = self { error.as_ref() } else { None }
    }

    /// # Safety
    ///
    /// `ctx` is the context of a running command.
    #[inline(always)]
    pub(super) unsafe fn send(&self, ctx: *mut raw::RedisModuleCtx) {
        // SAFETY: the server copies every string. Redis 6.2 has no booleans or maps for modules.
        unsafe {
            match self {
                Self::Ok => _ = api!(RedisModule_ReplyWithSimpleString)(ctx, c"OK".as_ptr()),
                Self::Bool(answer) => send_bools(ctx, &[*answer]),
                Self::Answers(answers, error) => {
                    api!(RedisModule_ReplyWithArray)(
                        ctx,
                        (answers.len() + usize::from(error.is_some())) as c_long,
                    );
                    send_bools(ctx, answers);
                    error.iter().for_each(|error| send_error(ctx, error));
                }
                _ => self.send_rare(ctx),
            }
        }
    }

    unsafe fn send_rare(&self, ctx: *mut raw::RedisModuleCtx) {
        // SAFETY: as in `send`.
        unsafe {
            let array = |len: usize| api!(RedisModule_ReplyWithArray)(ctx, len as c_long);
            let map = |len: usize| {
                raw::RedisModule_ReplyWithMap.map_or_else(|| array(2 * len), |map| map(ctx, len as _))
            };
            let name = |name: &CStr| api!(RedisModule_ReplyWithSimpleString)(ctx, name.as_ptr());
            let string = |bytes: &[u8]| {
                api!(RedisModule_ReplyWithStringBuffer)(ctx, bytes.as_ptr().cast(), bytes.len())
            };
            match self {
                Self::Ok | Self::Bool(_) | Self::Answers(..) => self.send(ctx),
                Self::Integers(numbers, error) => {
                    array(numbers.len() + usize::from(error.is_some()));
                    numbers.iter().for_each(|&number| _ = api!(RedisModule_ReplyWithLongLong)(ctx, number));
                    error.iter().for_each(|error| send_error(ctx, error));
                }
                Self::Doubles(numbers) => {
                    array(numbers.len());
                    numbers.iter().for_each(|&number| _ = api!(RedisModule_ReplyWithDouble)(ctx, number));
                }
                Self::Strings(strings) => {
                    array(strings.len());
                    for bytes in strings {
                        bytes.as_deref().map_or_else(|| api!(RedisModule_ReplyWithNull)(ctx), string);
                    }
                }
                Self::Ranking(entries, with_numbers) => {
                    array(entries.len() * (1 + usize::from(*with_numbers)));
                    for &(bytes, number) in entries {
                        string(bytes);
                        with_numbers.then(|| api!(RedisModule_ReplyWithLongLong)(ctx, number.into()));
                    }
                }
                Self::Null => _ = api!(RedisModule_ReplyWithNull)(ctx),
                Self::Integer(value) => _ = api!(RedisModule_ReplyWithLongLong)(ctx, *value as i64),
                Self::Double(value) => _ = api!(RedisModule_ReplyWithDouble)(ctx, *value),
                Self::Bytes(bytes) => _ = string(bytes),
                Self::Array(replies) => {
                    array(replies.len());
                    replies.iter().for_each(|reply| reply.send(ctx));
                }
                Self::Map(fields) => {
                    map(fields.len());
                    for (key, value) in fields {
                        name(key);
                        value.send(ctx);
                    }
                }
                Self::Figures(names, numbers) => {
                    map(numbers.len());
                    for (key, &number) in names.iter().zip(numbers) {
                        name(key);
                        api!(RedisModule_ReplyWithLongLong)(ctx, number as i64);
                    }
                }
                Self::Field(key, value) => {
                    if Server::new(ctx).speaks_resp3() {
                        map(1);
                        name(key);
                    } else {
                        array(1);
                    }
                    value.send(ctx);
                }
                Self::Error(error) => send_error(ctx, error),
            }
        }
    }
}

#[inline(always)]
unsafe fn send_bools(ctx: *mut raw::RedisModuleCtx, answers: &[bool]) {
    // SAFETY: the caller passes the context of a running command.
    unsafe {
        if let Some(send) = raw::RedisModule_ReplyWithBool {
            answers.iter().for_each(|&answer| _ = send(ctx, answer.into()));
        } else {
            answers.iter().for_each(|&answer| _ = api!(RedisModule_ReplyWithLongLong)(ctx, answer.into()));
        }
    }
}

#[cold]
unsafe fn send_error(ctx: *mut raw::RedisModuleCtx, error: &Error) {
    stats::count_refusal(error);
    // SAFETY: the caller passes the context of a running command, and the server copies the text.
    unsafe { api!(RedisModule_ReplyWithError)(ctx, c_text(error).as_ptr()) };
}
