//! Asking the kernel for the pages behind a block. Neither call changes a byte, so both are harmless even if the
//! block has been freed.
#![allow(unsafe_code)]

use std::ops::Range;

pub const HUGE_PAGE: usize = 2 << 20;

/// Gives these addresses their memory, as if they had been written. Linux before 5.14 refuses.
pub fn populate(addresses: Range<usize>) -> bool {
    const MADV_POPULATE_WRITE: libc::c_int = 23;
    // SAFETY: this only reads a constant of the system.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    advise(addresses.start / page * page..addresses.end, MADV_POPULATE_WRITE)
}

/// Moves the [`HUGE_PAGE`] bytes at `address` into one page. Linux before 6.1 refuses.
pub fn make_huge(address: usize) -> bool {
    const MADV_COLLAPSE: libc::c_int = 25;
    // The kernel wants at least one small page to start from.
    populate(address..address + 1) && advise(address..address + HUGE_PAGE, MADV_COLLAPSE)
}

fn advise(addresses: Range<usize>, advice: libc::c_int) -> bool {
    // SAFETY: the advice changes no byte and no access right.
    cfg!(target_os = "linux") && unsafe { libc::madvise(addresses.start as _, addresses.len(), advice) } == 0
}
