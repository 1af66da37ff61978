//! One run of a command, as its handler sees it: the arguments, and the way to keys.

use redis_module::raw;

use super::arg::Arg;
use super::datatype::KeyType;
use super::key::Key;
use super::server::Server;
use super::slot::Slot;
use super::value::Value;
use crate::base::error::Result;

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
