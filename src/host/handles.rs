//! The server's pointers for our data types, by which our keys are told from others.

use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw;

use super::timer::Task;

/// One pointer for each data type that a type of value is saved under.
pub struct Handles(pub(super) [AtomicPtr<raw::RedisModuleType>; 2]);

impl Handles {
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(null_mut()) }; 2])
    }

    #[inline(always)]
    pub(super) fn contains(&self, data_type: *mut raw::RedisModuleType) -> bool {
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

pub static ALL: Mutex<Vec<(&Handles, Option<Upkeep>)>> = Mutex::new(Vec::new());

fn find(data_type: *mut raw::RedisModuleType) -> Option<Option<Upkeep>> {
    ALL.lock().ok()?.iter().find(|(handles, _)| handles.contains(data_type)).map(|(_, upkeep)| *upkeep)
}

pub fn is_ours(data_type: *mut raw::RedisModuleType) -> bool {
    find(data_type).is_some()
}

pub fn upkeep_of(data_type: *mut raw::RedisModuleType) -> Option<Upkeep> {
    find(data_type).flatten()
}
