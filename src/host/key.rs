//! Reading and writing keys, and telling watchers of a change.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::raw;

use super::call::{self, Arg, Call, Handler};
use super::datatype::{self, Value};
use super::{Piece, Replicate, Server, module, stats};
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
        let value = key.value()?;
        Ok(Slot { key, value, unstored: None, name, server: self.server, changed: false, call: PhantomData })
    }
}

/// A key that is open for writing, and holds a filter or nothing. A change ends with [`Slot::commit`].
pub struct Slot<'c> {
    key: Key,
    value: Option<NonNull<Value>>,
    /// A filter that the commit will put at the key.
    unstored: Option<Box<Value>>,
    name: &'c Arg,
    server: Server<'c>,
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

impl<'c> Slot<'c> {
    #[inline(always)]
    pub fn server(&self) -> Server<'c> {
        self.server
    }

    /// The key's name, as an argument for replicas.
    pub fn name(&self) -> Piece<'c> {
        Piece::Args(std::slice::from_ref(self.name))
    }

    /// The filter, even if it is half-loaded.
    #[inline(always)]
    pub fn any_filter(&mut self) -> Option<&mut Filter> {
        if let Some(value) = &mut self.unstored {
            return Some(&mut value.filter);
        }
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

    /// Gives the slot a filter, in place of any that it has. The key keeps its expiry.
    pub fn store(&mut self, filter: Filter) {
        self.unstored = Some(Value::new(filter));
    }

    /// Whether the filter is not at the key yet.
    pub fn is_new(&self) -> bool {
        self.unstored.is_some()
    }

    /// To be called after a change that may have altered the filter's size or its data type.
    pub fn restructured(&mut self) {
        if let Some(value) = &mut self.unstored {
            return value.recount();
        }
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

    /// Counts layers that were added because the filter was full.
    pub fn count_growths(&self, growths: u64) {
        stats::GROWTHS.fetch_add(growths, Relaxed);
    }

    /// Ends a write: replicates it, and tells WATCH, client-side caches and subscribers of the
    /// `events`. With no events it only replicates. Another module's subscriber may delete the key,
    /// so the filter cannot be used after this.
    #[inline(always)]
    pub fn commit(mut self, replicate: Replicate, events: &[&CStr]) {
        let (server, name) = (self.server, self.name);
        server.replicate(replicate);
        if let Some(value) = self.unstored.take() {
            self.set_value(value);
        }
        self.changed = !events.is_empty();
        drop(self);
        // valkey-bloom's events are generic ones; other modules' are in the module class.
        let classes = raw::REDISMODULE_NOTIFY_GENERIC | raw::REDISMODULE_NOTIFY_MODULE;
        for event in events {
            // SAFETY: the context and the name are live.
            unsafe { api!(RedisModule_NotifyKeyspaceEvent)(server.ctx, classes, event.as_ptr(), name.0) };
        }
    }

    fn set_value(&self, value: Box<Value>) {
        let data_type = datatype::of(value.filter.rdb_type());
        // SAFETY: the key is open for writing. The server frees the old value and owns the new.
        unsafe {
            let expiry =
                self.value.map(|_| api!(RedisModule_GetExpire)(self.key.0)).filter(|&left| left >= 0);
            api!(RedisModule_ModuleTypeSetValue)(self.key.0, data_type, Box::into_raw(value).cast());
            if let Some(left) = expiry {
                api!(RedisModule_SetExpire)(self.key.0, left);
            }
        }
    }

    /// Runs `handler` on this key after `delay` milliseconds, if this server is then a primary.
    pub fn schedule(&self, delay: u64, handler: Handler) {
        call::schedule(self.server, delay, handler, self.name);
    }
}
