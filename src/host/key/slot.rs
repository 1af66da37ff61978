//! A key that is open for writing. A write opens it, changes its value, and ends with one commit.

use std::ffi::CStr;
use std::ptr::{NonNull, null_mut};

use redis_module::raw;

use super::datatype;
use super::dumps::Stamp;
use super::key_type::KeyType;
use super::open_key::Key;
use super::value::Value;
use crate::base::error::{Error, Result};
use crate::host::api::arg::Arg;
use crate::host::api::options;
use crate::host::api::server::Server;
use crate::host::replication::origin::Origin;
use crate::host::replication::replicate::{Piece, Replicate};
use crate::host::upkeep::stats;

/// What a write did.
pub struct Change<'a> {
    pub replicate: Replicate<'a>,
    /// With none, the value is as it was, and WATCH and client-side caches are left alone.
    pub events: &'a [&'a CStr],
    /// Whether the value's size, data type or wake time may have changed.
    pub resized: bool,
    /// The layers that were added because the value was full.
    pub growths: u32,
}

impl<'a> Change<'a> {
    #[inline(always)]
    pub fn new(replicate: Replicate<'a>, events: &'a [&'a CStr]) -> Self {
        Self { replicate, events, resized: true, growths: 0 }
    }

    /// A change within the memory that the value had.
    #[inline(always)]
    pub fn in_place(replicate: Replicate<'a>, events: &'a [&'a CStr]) -> Self {
        Self { resized: false, ..Self::new(replicate, events) }
    }
}

/// A key that holds a `T` or nothing.
pub struct Slot<'c, T: KeyType> {
    key: Key,
    stored: Option<NonNull<Value<T>>>,
    /// A value that the commit will put at the key.
    unstored: Option<Box<Value<T>>>,
    name: &'c Arg,
    server: Server<'c>,
    changed: bool,
}

impl<'c, T: KeyType> Slot<'c, T> {
    /// # Safety
    ///
    /// No other reference to the key's value is used while the slot lives.
    #[inline(always)]
    pub(in crate::host) unsafe fn open(server: Server<'c>, name: &'c Arg, flags: u32) -> Result<Self> {
        let key = Key::open(server, name, raw::REDISMODULE_READ | raw::REDISMODULE_WRITE | flags);
        let mut slot = Self { key, stored: None, unstored: None, name, server, changed: false };
        slot.stored = slot.key.value()?;
        Ok(slot)
    }

    #[inline(always)]
    pub fn server(&self) -> Server<'c> {
        self.server
    }

    pub fn key_name(&self) -> &'c Arg {
        self.name
    }

    /// The key's name, as an argument for replicas.
    pub fn name(&self) -> Piece<'c> {
        Piece::Args(std::slice::from_ref(self.name))
    }

    #[inline(always)]
    fn holder(&mut self) -> Option<&mut Value<T>> {
        // SAFETY: only the slot refers to the value, and only a write to the key frees it.
        self.unstored.as_deref_mut().or_else(|| self.stored.map(|mut value| unsafe { value.as_mut() }))
    }

    /// The value, even if it is half-loaded.
    #[inline(always)]
    pub fn any_value(&mut self) -> Option<&mut T> {
        self.holder()?.contents.as_mut()
    }

    /// The value. A half-loaded one is an error.
    #[inline(always)]
    pub fn value(&mut self) -> Result<Option<&mut T>> {
        self.any_value().map(|value| value.check_whole().map(|()| value)).transpose()
    }

    /// The value, and those at other keys, which must exist. `None` stands for this key's own value.
    #[allow(clippy::type_complexity)]
    pub fn value_and_others(
        &mut self,
        names: &[Arg],
        missing: Error,
    ) -> Result<(Option<&mut T>, Vec<Option<&T>>)> {
        let mut others = Vec::with_capacity(names.len());
        for name in names {
            // A missing key publishes an event, whose subscriber may free values, so nothing goes on after it.
            let key = Key::open(self.server, name, raw::REDISMODULE_READ);
            let value = key.value()?.ok_or_else(|| missing.clone())?;
            // SAFETY: it is not the slot's value, the only one that can be written.
            others.push((Some(value) != self.stored).then(|| unsafe { Value::whole(value) }).transpose()?);
        }
        Ok((self.value()?, others))
    }

    /// Gives the slot a value, in place of any that it has. The key keeps its expiry.
    #[inline(always)]
    pub fn store(&mut self, value: T) {
        self.unstored = Some(Value::new(value));
    }

    /// Whether a command that creates a value must refuse the key. A replay never does: the primary had
    /// no such key, but a writable replica may have one of its own.
    #[inline(always)]
    pub fn is_taken(&mut self) -> bool {
        self.any_value().is_some() && self.server.origin() != Origin::Replay
    }

    /// Makes the dumps of the value that are in progress fail. It is for a change after which their copies
    /// would lack items.
    #[inline(always)]
    pub fn spoil_dumps(&mut self) {
        self.holder().inspect(|holder| holder.set_stamp(Stamp::SPOILT));
    }

    pub fn has_expiry(&self) -> bool {
        // SAFETY: the key is open. It must also have a value, or Redis 8.8 crashes.
        self.stored.is_some() && unsafe { api!(RedisModule_GetExpire)(self.key.0) >= 0 }
    }

    pub fn drop_expiry(&mut self) {
        if self.has_expiry() {
            // SAFETY: the key is open for writing, and has a value.
            unsafe { api!(RedisModule_SetExpire)(self.key.0, raw::REDISMODULE_NO_EXPIRE.into()) };
        }
    }

    /// Whether the value is not at the key yet.
    pub fn is_new(&self) -> bool {
        self.unstored.is_some()
    }

    /// Ends a write: updates the counts, replicates it, and notifies. The events come last, because
    /// another module's subscriber may delete the key.
    #[inline(always)]
    pub fn commit(mut self, change: Change) {
        let (server, name) = (self.server, self.name);
        change.replicate.send(server);
        if change.resized || self.is_new() {
            stats::GROWTHS.add(change.growths.into());
            self.update_key();
        }
        self.changed = !change.events.is_empty();
        if self.changed && self.any_value().is_some_and(|value| value.writes_spoil_dumps()) {
            self.spoil_dumps();
        }
        drop(self);
        // valkey-bloom's events are generic ones; other modules' are in the module class.
        let classes = raw::REDISMODULE_NOTIFY_GENERIC | raw::REDISMODULE_NOTIFY_MODULE;
        for event in change.events {
            // SAFETY: the context and the name are live.
            unsafe { api!(RedisModule_NotifyKeyspaceEvent)(server.ctx, classes, event.as_ptr(), name.0) };
        }
    }

    /// Counts the value's size, and puts it at the key under its data type.
    fn update_key(&mut self) {
        // SAFETY: the key is open.
        let stored_type = unsafe { api!(RedisModule_ModuleTypeGetType)(self.key.0) };
        let is_new = self.is_new();
        let Some(holder) = self.holder() else { return };
        holder.recount();
        let Some(value) = &holder.contents else { return };
        let data_type = datatype::of(value);
        if data_type != stored_type && !is_new {
            // The server has no way to change a value's type but to set a new value.
            self.unstored = holder.contents.take().map(Value::new);
            self.unstored.iter_mut().for_each(|value| value.recount());
        }
        let Some(value) = self.unstored.take() else { return };
        // SAFETY: the key is open for writing. The server frees the old value and owns the new.
        unsafe {
            let expiry =
                self.stored.take().map(|_| api!(RedisModule_GetExpire)(self.key.0)).filter(|&left| left >= 0);
            api!(RedisModule_ModuleTypeSetValue)(self.key.0, data_type, Box::into_raw(value).cast());
            if let Some(left) = expiry {
                api!(RedisModule_SetExpire)(self.key.0, left);
            }
        }
    }
}

impl<T: KeyType> Drop for Slot<'_, T> {
    /// Closing a key that is open for writing wakes WATCH and client-side caches. An option turns
    /// that off, and it is set only while an unchanged key is closed: with it always set, each
    /// change would need a signal by name, which looks the key up again.
    #[inline(always)]
    fn drop(&mut self) {
        if !self.changed {
            options::set(self.server, raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED);
            self.key = Key(null_mut());
            options::set(self.server, 0);
        }
    }
}
