//! Moving a value's blocks for the server's active defragmentation.

use std::ffi::c_void;

use redis_module::raw;

use crate::base::block::{Mover, NATURAL_ALIGN};

pub struct Defragmenter(pub *mut raw::RedisModuleDefragCtx);

impl Defragmenter {
    /// # Safety
    ///
    /// `block` is a whole allocation of the server's allocator, and is used no more if it moves.
    pub unsafe fn address(&mut self, block: *mut c_void) -> *mut c_void {
        // SAFETY: the server returns null if it leaves the block where it is.
        let moved = unsafe { api!(RedisModule_DefragAlloc)(self.0, block) };
        if moved.is_null() { block } else { moved }
    }
}

impl Mover for Defragmenter {
    fn shift<T>(&mut self, block: Box<[T]>) -> Box<[T]> {
        if size_of_val(&*block) == 0 || align_of::<T>() > NATURAL_ALIGN {
            return block;
        }
        let (len, start) = (block.len(), Box::into_raw(block));
        // SAFETY: such a box is exactly one allocation of the server's, which copies it whole.
        unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(self.address(start.cast()).cast(), len)) }
    }
}
