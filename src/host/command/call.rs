//! One run of a command, as its handler sees it: the arguments, and the way to keys.

use redis_module::raw;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::base::error::{Error, Result};
use crate::host::api::arg::Arg;
use crate::host::api::server::Server;
use crate::host::key::dumps::{Request, Standing};
use crate::host::key::key_type::KeyType;
use crate::host::key::open_key::Key;
use crate::host::key::slot::Slot;
use crate::host::key::value::Value;

/// A value that is read or written borrows the whole call, so no other key can be opened while it is in use.
/// Opening one can publish an event, whose subscriber may free any value.
pub struct Call<'a> {
    server: Server<'a>,
    args: &'a [Arg],
    /// The key that [`Self::read`] has opened. It is closed before the next is opened, or when the call ends.
    open: Option<Key>,
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub(super) fn new(server: Server<'a>, args: &'a [Arg]) -> Self {
        Self { server, args, open: None }
    }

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
    #[inline(always)]
    pub fn read<T: KeyType>(&mut self, name: &Arg) -> Result<Option<&T>> {
        self.open = None;
        let key = self.open.insert(Key::open(self.server, name, raw::REDISMODULE_READ));
        // SAFETY: the result holds the call's one mutable borrow, which keeps the key open.
        key.value()?.map(|value| unsafe { Value::whole(value) }).transpose()
    }

    /// Closes the key right after `look`, so that a cache miss there hides the time that takes.
    #[inline(always)]
    pub fn read_with<T: KeyType, R>(&mut self, name: &Arg, look: impl FnOnce(Option<&T>) -> R) -> Result<R> {
        self.open = None;
        let key = Key::open(self.server, name, raw::REDISMODULE_READ);
        // SAFETY: `look` can neither keep the reference nor use the call.
        key.value()?.map(|value| unsafe { Value::whole(value) }).transpose().map(look)
    }

    /// Reads a piece of the dump of the value at a key. `piece` is told how the dump that `cursor` belongs to
    /// stands, and returns the next cursor with its result.
    pub fn read_dump<'c, T: KeyType, R>(
        &'c mut self,
        name: &Arg,
        cursor: u64,
        piece: impl FnOnce(&'c T, Standing) -> Result<(u64, R)>,
    ) -> Result<(u64, R)> {
        self.open = None;
        let key = self.open.insert(Key::open(self.server, name, raw::REDISMODULE_READ));
        let value = key.value::<T>()?.ok_or(Error::NotFound)?;
        // SAFETY: the context is live. The result holds the call's one mutable borrow, which keeps the key open.
        let (client, holder, contents) =
            unsafe { (api!(RedisModule_GetClientId)(self.server.ctx), value.as_ref(), Value::whole(value)?) };
        let request =
            Request { key: xxh3_64_with_seed(name.bytes(), self.server.database() as u64), client, cursor };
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
        &mut self,
        name: &Arg,
        item: &[u8],
        look: impl FnOnce(Option<&T>) -> R,
    ) -> Result<R> {
        T::prefetch_for(item);
        self.read_with(name, look)
    }

    #[inline(always)]
    pub fn write<'c, T: KeyType>(&'c mut self, name: &'c Arg) -> Result<Slot<'c, T>> {
        self.open = None;
        // SAFETY: the slot holds the call's one mutable borrow.
        unsafe { Slot::open(self.server, name, 0) }
    }

    /// [`Self::write`], for upkeep. It leaves the key's idle time and count of uses alone, so that a key which
    /// no client uses is not kept while others are evicted.
    pub fn write_untouched<'c, T: KeyType>(&'c mut self, name: &'c Arg) -> Result<Slot<'c, T>> {
        self.open = None;
        // SAFETY: the slot holds the call's one mutable borrow.
        unsafe { Slot::open(self.server, name, raw::REDISMODULE_OPEN_KEY_NOTOUCH) }
    }

    /// [`Self::write`], for a command about one item.
    #[inline(always)]
    pub fn write_for<'c, T: KeyType>(&'c mut self, name: &'c Arg, item: &[u8]) -> Result<Slot<'c, T>> {
        T::prefetch_for(item);
        self.write(name)
    }
}
