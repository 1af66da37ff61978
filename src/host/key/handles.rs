//! The server's pointers for our data types, by which our keys are told from others.

use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw;

use crate::host::upkeep::timer::Task;

/// The data types of keys that hold a `T`. Only the registration of `T` fills them in, so a key that has one of
/// them does hold a `T`.
pub struct Handles<T>(pub(in crate::host) DataTypes, PhantomData<fn(T) -> T>);

impl<T> Handles<T> {
    pub const fn new() -> Self {
        Self(DataTypes([const { AtomicPtr::new(null_mut()) }; 2]), PhantomData)
    }
}

/// One pointer for each data type that a type of value is saved under.
pub struct DataTypes(pub(in crate::host) [AtomicPtr<raw::RedisModuleType>; 2]);

impl DataTypes {
    #[inline(always)]
    pub(in crate::host) fn contains(&self, data_type: *mut raw::RedisModuleType) -> bool {
        !data_type.is_null() && self.0.iter().any(|handle| handle.load(Relaxed) == data_type)
    }
}

/// What the sweeper does with a type of value that ages.
#[derive(Clone, Copy)]
pub struct Upkeep {
    pub wake: Task,
    /// `Value::tidy` of that type.
    pub tidy: unsafe fn(*mut std::ffi::c_void, std::time::Instant) -> (Option<u64>, bool),
}

pub static ALL: Mutex<Vec<(&DataTypes, Option<Upkeep>)>> = Mutex::new(Vec::new());

fn find(data_type: *mut raw::RedisModuleType) -> Option<Option<Upkeep>> {
    ALL.lock().ok()?.iter().find(|(handles, _)| handles.contains(data_type)).map(|(_, upkeep)| *upkeep)
}

pub fn is_ours(data_type: *mut raw::RedisModuleType) -> bool {
    find(data_type).is_some()
}

pub fn upkeep_of(data_type: *mut raw::RedisModuleType) -> Option<Upkeep> {
    find(data_type).flatten()
}
