//! The units of memory, and hints about which of it is needed next.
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

/// Has the operating system map fresh memory in one call, which is quicker than a fault a page.
pub fn prefault(bytes: &mut [u8]) {
    let skip = bytes.as_ptr().addr().wrapping_neg() % PAGE_BYTES;
    #[cfg(target_os = "linux")]
    if let Some(pages) = bytes.get_mut(skip..) {
        // SAFETY: the range is ours, and its contents do not change. An older kernel just refuses.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_POPULATE_WRITE) };
    }
}
