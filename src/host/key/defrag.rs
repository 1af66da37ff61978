//! Moving a value's blocks for the server's active defragmentation.

use std::ffi::c_void;

use redis_module::raw;

use crate::base::memory::block::{Mover, NATURAL_ALIGN};
use crate::host::OK;

pub struct Defragmenter {
    pub ctx: *mut raw::RedisModuleDefragCtx,
    pub paused: bool,
}

impl Defragmenter {
    /// # Safety
    ///
    /// `block` is a whole allocation of the server's allocator, and is used no more if it moves.
    pub unsafe fn address(&mut self, block: *mut c_void) -> *mut c_void {
        // SAFETY: the server returns null if it leaves the block where it is.
        let moved = unsafe { api!(RedisModule_DefragAlloc)(self.ctx, block) };
        if moved.is_null() { block } else { moved }
    }
}

impl Mover for Defragmenter {
    fn resume_at(&self) -> usize {
        let mut cursor = 0;
        // SAFETY: the context is live. If it has no cursor, the server leaves ours alone.
        unsafe { api!(RedisModule_DefragCursorGet)(self.ctx, &mut cursor) };
        cursor as usize
    }

    fn pause_at(&mut self, position: usize) -> bool {
        // SAFETY: the context is live.
        self.paused = unsafe {
            api!(RedisModule_DefragShouldStop)(self.ctx) != 0
                && api!(RedisModule_DefragCursorSet)(self.ctx, position as _) == OK
        };
        self.paused
    }

    fn shift<T>(&mut self, block: Box<[T]>) -> Box<[T]> {
        if size_of_val(&*block) == 0 || align_of::<T>() > NATURAL_ALIGN {
            return block;
        }
        let (len, start) = (block.len(), Box::into_raw(block));
        // SAFETY: such a box is exactly one allocation of the server's, which copies it whole.
        unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(self.address(start.cast()).cast(), len)) }
    }
}
