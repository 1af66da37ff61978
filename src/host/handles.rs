//! The server's pointers for our data types, by which our keys are told from others.

use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw;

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

pub static ALL: Mutex<Vec<&Handles>> = Mutex::new(Vec::new());

pub fn is_ours(data_type: *mut raw::RedisModuleType) -> bool {
    ALL.lock().is_ok_and(|all| all.iter().any(|handles| handles.contains(data_type)))
}
