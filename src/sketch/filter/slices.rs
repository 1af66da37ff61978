//! The time of a filter whose items expire. It is counted from 1970 in slices, each a quarter of the window.

use std::num::NonZeroU32;

pub const SLICES: u64 = 4;

#[inline(always)]
pub fn slice_ms(window_seconds: NonZeroU32) -> u64 {
    u64::from(window_seconds.get()) * (1000 / SLICES)
}

/// The oldest slice whose items are still present in `slice`.
#[inline(always)]
pub fn first_live(slice: u64) -> u64 {
    slice.saturating_sub(SLICES)
}

/// The latest slice that a window has been moved on to.
#[derive(Clone, Copy)]
pub struct Clock {
    pub slice: u64,
    pub slice_ms: u64,
}

impl Clock {
    /// The start of the slice, in milliseconds.
    #[inline(always)]
    pub fn time(self) -> u64 {
        self.slice.saturating_mul(self.slice_ms)
    }

    /// Whether `now` is in a later slice.
    #[inline(always)]
    pub fn is_behind(self, now: u64) -> bool {
        now >= self.time().saturating_add(self.slice_ms)
    }

    /// The least time for which an item is present.
    pub fn window_ms(self) -> u64 {
        self.slice_ms * SLICES
    }
}
