//! What a key of one of our types points to, and its part in the totals of INFO.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use super::stats;
use crate::base::error::{Error, Result};
use crate::sketch::stored::Stored;

/// `counted` comes first, so that it can be read without knowing the type.
#[repr(C)]
pub struct Value<T: Stored> {
    /// This value's part of `stats::BYTES`.
    counted: u64,
    /// `None` only once the contents have moved to a new value, and this one is about to be freed.
    pub contents: Option<T>,
}

impl<T: Stored> Value<T> {
    pub fn new(contents: T) -> Box<Self> {
        let mut value = Box::new(Self { counted: 0, contents: Some(contents) });
        stats::VALUES.fetch_add(1, Relaxed);
        value.recount();
        value
    }

    pub fn recount(&mut self) {
        let size = self.contents.as_ref().map_or(0, T::size);
        stats::BYTES.fetch_add(size.wrapping_sub(self.counted), Relaxed);
        self.counted = size;
    }

    /// The contents. Half-loaded ones are an error.
    ///
    /// # Safety
    ///
    /// The value is live, and nothing writes to it during `'a`.
    #[inline(always)]
    pub unsafe fn whole<'a>(value: NonNull<Self>) -> Result<&'a T> {
        // SAFETY: as the caller promises.
        let contents = unsafe { value.as_ref() }.contents.as_ref().ok_or(Error::Internal)?;
        contents.check_whole().map(|()| contents)
    }
}

impl<T: Stored> Drop for Value<T> {
    fn drop(&mut self) {
        stats::VALUES.fetch_sub(1, Relaxed);
        stats::BYTES.fetch_sub(self.counted, Relaxed);
    }
}

/// The size at the last count. It does not touch the contents, which may be borrowed for a write.
///
/// # Safety
///
/// `value` is a live [`Value`] of any type.
pub unsafe fn counted_size(value: *const c_void) -> u64 {
    // SAFETY: that is the first field.
    unsafe { value.cast::<u64>().read() }
}
