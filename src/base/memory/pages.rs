//! Asking the kernel for the pages behind a block. No call changes a byte, so each is harmless even if the
//! block has been freed.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;

pub const HUGE_PAGE: usize = 2 << 20;

/// Gives these addresses their memory, as if they had been written. Linux before 5.14 refuses.
pub fn populate(addresses: Range<usize>) -> io::Result<()> {
    const MADV_POPULATE_WRITE: libc::c_int = 23;
    advise(addresses.start / page_size() * page_size()..addresses.end, MADV_POPULATE_WRITE)
}

/// Whether all of these addresses have been touched.
pub fn are_resident(addresses: Range<usize>) -> bool {
    let start = addresses.start / page_size() * page_size();
    let mut pages = vec![0u8; (addresses.end - start).div_ceil(page_size())];
    // SAFETY: the kernel writes one byte for each page, and only reads the page tables.
    let known = unsafe { libc::mincore(start as _, addresses.end - start, pages.as_mut_ptr().cast()) } == 0;
    known && pages.iter().all(|page| page & 1 == 1)
}

/// Moves the [`HUGE_PAGE`] bytes at `address` into one page. Linux before 6.1 refuses.
pub fn make_huge(address: usize) -> bool {
    const MADV_COLLAPSE: libc::c_int = 25;
    // The kernel wants at least one small page to start from.
    populate(address..address + 1).and_then(|()| advise(address..address + HUGE_PAGE, MADV_COLLAPSE)).is_ok()
}

fn page_size() -> usize {
    // SAFETY: this only reads a constant of the system.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

fn advise(addresses: Range<usize>, advice: libc::c_int) -> io::Result<()> {
    if !cfg!(target_os = "linux") {
        return Err(io::ErrorKind::Unsupported.into());
    }
    // SAFETY: the advice changes no byte and no access right.
    match unsafe { libc::madvise(addresses.start as _, addresses.len(), advice) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
