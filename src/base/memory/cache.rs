//! The units in which the CPU moves memory, and the hint that a part of it is needed next.
#![allow(unsafe_code)]

pub const LINE_BYTES: usize = 64;
pub const PAGE_BYTES: usize = 4096;

/// Starts to fetch the cache line at `offset`. The memory need not be live.
#[inline(always)]
pub fn prefetch(bytes: *const [u8], offset: usize) {
    let address = bytes.cast::<u8>().wrapping_add(offset);
    // SAFETY: a prefetch is a hint that never faults, and every x86-64 CPU has SSE.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    // SAFETY: a prefetch is a hint that never faults, and every ARM64 CPU has PRFM.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

#[inline(always)]
pub fn prefetch_address(address: usize) {
    prefetch(std::ptr::slice_from_raw_parts(std::ptr::without_provenance(address), 0), 0);
}

/// The longest item that is hashed a second time, to prefetch for it before its key is found.
pub const LONGEST_GUESSED_ITEM: usize = 2 * LINE_BYTES;
