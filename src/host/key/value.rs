//! What a key of one of our types points to, and its part in the totals of INFO.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use super::dumps::Stamp;
use crate::base::error::{Error, Result};
use crate::host::upkeep::stats;
use crate::sketch::stored::Stored;

/// The earliest time at which some value wakes or needs tidying. It may be too early.
/// Only the main thread uses it.
pub static EARLIEST_DUE: AtomicU64 = AtomicU64::new(u64::MAX);

#[inline]
pub fn note_due(time: Option<u64>) {
    if let Some(time) = time.filter(|&time| time < EARLIEST_DUE.load(Relaxed)) {
        EARLIEST_DUE.store(time, Relaxed);
    }
}

/// What is kept with every value, in one word because there are millions of small ones: its part of
/// `stats::BYTES` in the high bits, and its [`Stamp`] in the low ones.
#[derive(Clone, Copy)]
struct Label(u64);

impl Label {
    #[inline(always)]
    fn new(counted: u64, stamp: Stamp) -> Self {
        Self(counted << Stamp::BITS | u64::from(stamp.0))
    }

    #[inline(always)]
    fn counted(self) -> u64 {
        self.0 >> Stamp::BITS
    }

    #[inline(always)]
    fn stamp(self) -> Stamp {
        Stamp((self.0 % (1 << Stamp::BITS)) as u32)
    }
}

/// `label` comes first, so that it can be read without knowing the type.
#[repr(C)]
pub struct Value<T: Stored> {
    label: Cell<Label>,
    /// `None` only once the contents have moved to a new value, and this one is about to be freed.
    pub contents: Option<T>,
}

impl<T: Stored> Value<T> {
    /// The size is not in the totals until [`Self::recount`] is called.
    #[inline(always)]
    pub fn new(contents: T) -> Box<Self> {
        stats::VALUES.add(1);
        Box::new(Self { label: Cell::new(Label::new(0, Stamp::FRESH)), contents: Some(contents) })
    }

    pub fn stamp(&self) -> Stamp {
        self.label.get().stamp()
    }

    #[inline(always)]
    pub fn set_stamp(&self, stamp: Stamp) {
        self.label.update(|label| Label::new(label.counted(), stamp));
    }

    pub fn recount(&mut self) {
        let size = self.contents.as_ref().map_or(0, T::size);
        let old = self.label.replace(Label::new(size, self.stamp()));
        stats::BYTES.add(self.label.get().counted().wrapping_sub(old.counted()));
        note_due(
            self.contents
                .as_ref()
                .and_then(|value| if value.is_untidy() { Some(0) } else { value.wake_time() }),
        );
    }

    /// Tidies until the deadline. Returns the wake time, and whether there is more to do.
    ///
    /// # Safety
    ///
    /// `value` is a live value of this type, and nothing else refers to it.
    pub unsafe fn tidy(value: *mut c_void, deadline: Instant) -> (Option<u64>, bool) {
        // SAFETY: as the caller promises.
        let value = unsafe { &mut *value.cast::<Self>() };
        while let Some(contents) = value.contents.as_mut().filter(|it| it.is_untidy()) {
            contents.tidy();
            value.recount();
            if Instant::now() >= deadline {
                break;
            }
        }
        value.contents.as_ref().map_or((None, false), |contents| (contents.wake_time(), contents.is_untidy()))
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
        stats::VALUES.take(1);
        stats::BYTES.take(self.label.get().counted());
    }
}

/// The size at the last count. It does not touch the contents, which may be borrowed for a write.
///
/// # Safety
///
/// `value` is a live [`Value`] of any type.
pub unsafe fn counted_size(value: *const c_void) -> u64 {
    // SAFETY: that is the first field.
    unsafe { value.cast::<Label>().read() }.counted()
}
