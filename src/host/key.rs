//! Reading and writing keys, and telling watchers of a change.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;
use std::ptr::NonNull;

use redis_module::raw;

use super::call::{self, Arg, Call, Handler};
use super::datatype::{self, Value};
use super::{Server, module};
use crate::error::{Error, Result};
use crate::filter::Filter;

/// An open key. Its handle is null if it was opened for reading and does not exist.
struct Key(*mut raw::RedisModuleKey);

impl Key {
    #[inline(always)]
    fn open(server: Server, name: &Arg, mode: u32) -> Self {
        // SAFETY: the context and the name are live, and `drop` closes the handle.
        Self(unsafe { api!(RedisModule_OpenKey)(server.ctx, name.0, mode as c_int) })
    }

    /// Key types are compared as plain numbers, because newer servers have more of them.
    #[inline(always)]
    fn value(&self) -> Result<Option<NonNull<Value>>> {
        // SAFETY: these calls accept a null handle, and a key that is not a module's.
        unsafe {
            if datatype::is_ours(api!(RedisModule_ModuleTypeGetType)(self.0)) {
                Ok(NonNull::new(api!(RedisModule_ModuleTypeGetValue)(self.0).cast()))
            } else if api!(RedisModule_KeyType)(self.0) == raw::REDISMODULE_KEYTYPE_EMPTY as c_int {
                Ok(None)
            } else {
                Err(Error::WrongType)
            }
        }
    }
}

impl Drop for Key {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the handle is closed once, and may be null.
        unsafe { api!(RedisModule_CloseKey)(self.0) };
    }
}

/// # Safety
///
/// Nothing may write to the value during `'a`.
#[inline(always)]
unsafe fn whole<'a>(value: NonNull<Value>) -> Result<&'a Filter> {
    // SAFETY: a value outlives its key's handle: only a write to the key frees it.
    let filter = unsafe { &value.as_ref().filter };
    filter.check_whole().map(|()| filter)
}

impl Call<'_> {
    /// The filter at a key, if there is one. A half-loaded filter is an error.
    pub fn read(&self, name: &Arg) -> Result<Option<&Filter>> {
        self.read_with(name, |filter| filter)
    }

    /// Closes the key only after `look`, so that a cache miss there hides the time that takes.
    #[inline(always)]
    pub fn read_with<'c, R>(&'c self, name: &Arg, look: impl FnOnce(Option<&'c Filter>) -> R) -> Result<R> {
        let key = Key::open(self.server, name, raw::REDISMODULE_READ);
        // SAFETY: writing needs `&mut self`.
        key.value()?.map(|value| unsafe { whole(value) }).transpose().map(look)
    }

    #[inline(always)]
    pub fn write<'c>(&'c mut self, name: &'c Arg) -> Result<Slot<'c>> {
        let key = Key::open(self.server, name, raw::REDISMODULE_READ | raw::REDISMODULE_WRITE);
        let mut slot =
            Slot { key, value: None, name, server: self.server, changed: false, call: PhantomData };
        slot.value = slot.key.value()?;
        Ok(slot)
    }
}

/// A key that is open for writing, and holds a filter or nothing.
///
/// Nothing leaves the server by itself: after a change, the handler replicates what took effect
/// and then calls [`Slot::announce`].
pub struct Slot<'c> {
    key: Key,
    value: Option<NonNull<Value>>,
    pub(super) name: &'c Arg,
    server: Server,
    changed: bool,
    call: PhantomData<&'c mut ()>,
}

impl Drop for Slot<'_> {
    /// Closing a key that is open for writing wakes WATCH and client-side caches. An option turns
    /// that off, and it is set only while an unchanged key is closed: with it always set, each
    /// change would need a signal by name, which looks the key up again.
    #[inline(always)]
    fn drop(&mut self) {
        if !self.changed {
            module::set_options(self.server, raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED);
            self.key = Key(std::ptr::null_mut());
            module::set_options(self.server, 0);
        }
    }
}

impl Slot<'_> {
    #[inline(always)]
    pub fn server(&self) -> Server {
        self.server
    }

    /// The filter, even if it is half-loaded.
    #[inline(always)]
    pub fn any_filter(&mut self) -> Option<&mut Filter> {
        // SAFETY: the slot holds the call's one mutable borrow.
        self.value.map(|mut value| unsafe { &mut value.as_mut().filter })
    }

    /// The filter. A half-loaded one is an error.
    #[inline(always)]
    pub fn filter(&mut self) -> Result<Option<&mut Filter>> {
        self.any_filter().map(|filter| filter.check_whole().map(|()| filter)).transpose()
    }

    /// The filter, beside those at other keys. Names of this same key are left out.
    pub fn filter_and_others(&mut self, names: &[Arg]) -> Result<(Option<&mut Filter>, Vec<&Filter>)> {
        let mut others = Vec::with_capacity(names.len());
        for name in names {
            let value = Key::open(self.server, name, raw::REDISMODULE_READ)
                .value()?
                .ok_or(Error::MergeSourceMissing)?;
            if Some(value) != self.value {
                // SAFETY: it is not the slot's value, the only one that can be written.
                others.push(unsafe { whole(value) }?);
            }
        }
        Ok((self.filter()?, others))
    }

    /// Puts a filter at the key, in place of any that is there. The key keeps its expiry.
    pub fn store(&mut self, filter: Filter) {
        let data_type = datatype::of(filter.rdb_type());
        let value = Value::into_raw(filter);
        // SAFETY: the key is open for writing. The server frees the old value and owns the new.
        unsafe {
            let expiry =
                self.value.map(|_| api!(RedisModule_GetExpire)(self.key.0)).filter(|&left| left >= 0);
            api!(RedisModule_ModuleTypeSetValue)(self.key.0, data_type, value.as_ptr().cast());
            if let Some(left) = expiry {
                api!(RedisModule_SetExpire)(self.key.0, left);
            }
        }
        self.value = Some(value);
    }

    /// To be called after a change that may have altered the filter's size or its data type.
    pub fn restructured(&mut self) {
        let Some(mut value) = self.value else { return };
        // SAFETY: the slot holds the call's one mutable borrow, and the key is open.
        let (value, data_type) = unsafe { (value.as_mut(), api!(RedisModule_ModuleTypeGetType)(self.key.0)) };
        value.recount();
        if data_type != datatype::of(value.filter.rdb_type()) {
            // The server has no way to change a value's type but to set a new value.
            let filter = std::mem::replace(&mut value.filter, Filter::placeholder());
            self.store(filter);
        }
    }

    /// Publishes a keyspace event, and sees to it that WATCH and client-side caches are woken.
    #[inline]
    pub fn announce(&mut self, event: &CStr) {
        self.changed = true;
        // valkey-bloom's events are generic ones; other modules' are in the module class.
        let classes = raw::REDISMODULE_NOTIFY_GENERIC | raw::REDISMODULE_NOTIFY_MODULE;
        // SAFETY: the context and the name are live.
        unsafe {
            api!(RedisModule_NotifyKeyspaceEvent)(self.server.ctx, classes, event.as_ptr(), self.name.0)
        };
    }

    /// Runs `handler` on this key after `delay` milliseconds, if this server is then a primary.
    pub fn schedule(&self, delay: u64, handler: Handler) {
        call::schedule(self.server, delay, handler, self.name);
    }
}
