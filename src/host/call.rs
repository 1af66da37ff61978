//! One run of a command, as its handler sees it: the arguments, and the way to keys.

use redis_module::raw;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::arg::Arg;
use super::datatype::KeyType;
use super::dumps::{Request, Standing};
use super::key::Key;
use super::server::Server;
use super::slot::Slot;
use super::value::Value;
use crate::base::error::{Error, Result};

/// Keys are read through `&Call` and written through `&mut Call`, so a value is never both.
pub struct Call<'a> {
    pub(super) server: Server<'a>,
    pub(super) args: &'a [Arg],
}

impl<'a> Call<'a> {
    /// The arguments after the command's name.
    #[inline(always)]
    pub fn args(&self) -> &'a [Arg] {
        self.args
    }

    #[inline(always)]
    pub fn server(&self) -> &Server<'a> {
        &self.server
    }

    /// The value at a key, if there is one. A half-loaded value is an error.
    pub fn read<T: KeyType>(&self, name: &Arg) -> Result<Option<&T>> {
        self.read_with(name, |value| value)
    }

    /// Closes the key only after `look`, so that a cache miss there hides the time that takes.
    #[inline(always)]
    pub fn read_with<'c, T: KeyType, R>(
        &'c self,
        name: &Arg,
        look: impl FnOnce(Option<&'c T>) -> R,
    ) -> Result<R> {
        let key = Key::open(self.server, name, raw::REDISMODULE_READ);
        // SAFETY: writing needs `&mut self`.
        key.value()?.map(|value| unsafe { Value::whole(value) }).transpose().map(look)
    }

    /// Reads a piece of the dump of the value at a key. `piece` is told how the dump that `cursor` belongs to
    /// stands, and returns the next cursor with its result.
    pub fn read_dump<T: KeyType, R>(
        &self,
        name: &Arg,
        cursor: u64,
        piece: impl FnOnce(&T, Standing) -> Result<(u64, R)>,
    ) -> Result<(u64, R)> {
        let key = Key::open(self.server, name, raw::REDISMODULE_READ);
        let value = key.value::<T>()?.ok_or(Error::NotFound)?;
        // SAFETY: the context is live, the key is open, and writing needs `&mut self`.
        let (database, client, holder, contents) = unsafe {
            let (database, client) = (api!(RedisModule_GetSelectedDb), api!(RedisModule_GetClientId));
            (database(self.server.ctx), client(self.server.ctx), value.as_ref(), Value::whole(value)?)
        };
        let request = Request { key: xxh3_64_with_seed(name.bytes(), database as u64), client, cursor };
        let (next, result) = piece(contents, request.standing(holder.stamp()))?;
        if next > 0 {
            holder.set_stamp(holder.stamp().or_new());
        }
        request.answered(next, holder.stamp());
        Ok((next, result))
    }

    /// [`Self::read_with`], for a command about one item.
    #[inline(always)]
    pub fn read_for<T: KeyType, R>(
        &self,
        name: &Arg,
        item: &[u8],
        look: impl FnOnce(Option<&T>) -> R,
    ) -> Result<R> {
        T::prefetch_for(item);
        self.read_with(name, look)
    }

    #[inline(always)]
    pub fn write<'c, T: KeyType>(&'c mut self, name: &'c Arg) -> Result<Slot<'c, T>> {
        // SAFETY: the slot holds the call's one mutable borrow.
        unsafe { Slot::open(self.server, name) }
    }

    /// [`Self::write`], for a command about one item.
    #[inline(always)]
    pub fn write_for<'c, T: KeyType>(&'c mut self, name: &'c Arg, item: &[u8]) -> Result<Slot<'c, T>> {
        T::prefetch_for(item);
        self.write(name)
    }
}
