//! The kernel's pages behind large blocks: which are written, and taking or releasing them.
//!
//! The kernel maps a large layer's pages only when they are first touched. Knowing which are mapped lets
//! a copy or a merge skip the rest, and lets the memory guard count memory that is allocated but not yet
//! resident.
#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::cache::PAGE_BYTES;

/// Bits of an entry in `/proc/self/pagemap`.
const PRESENT: u64 = 1 << 63;
const SWAPPED: u64 = 1 << 62;
/// Unset for a page that was only read, and for one that is shared with a forked child.
const EXCLUSIVE: u64 = 1 << 56;

pub const HUGE_PAGE: usize = 2 << 20;

/// How a page is used. One that was only read takes no memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    Read,
    Write,
}

pub(super) fn page_size() -> usize {
    // SAFETY: this only reads a constant of the system.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The kernel's table of this process's pages.
pub struct PageMap(File);

impl PageMap {
    /// `None` where there is no such table, or where it misses a page that is known to be in use.
    pub fn open() -> Option<Self> {
        let map = Self(File::open("/proc/self/pagemap").ok()?);
        (map.entry(std::ptr::from_ref(&map).addr())? & PRESENT != 0).then_some(map)
    }

    fn read(&self, address: usize, entries: &mut [u64]) -> Option<()> {
        self.0.read_exact_at(bytemuck::cast_slice_mut(entries), (address / page_size() * 8) as u64).ok()
    }

    fn entry(&self, address: usize) -> Option<u64> {
        let mut entry = [0];
        self.read(address, &mut entry).map(|()| entry[0])
    }

    /// Whether the page at `address` can be touched without a fault.
    pub fn is_mapped(&self, address: usize, touch: Touch) -> bool {
        let needed = if touch == Touch::Write { PRESENT | EXCLUSIVE } else { PRESENT };
        self.entry(address).is_none_or(|entry| entry & needed == needed)
    }

    /// Whether nearly all of the huge page at `address` is written, and not shared with a forked child.
    pub fn is_mostly_ours(&self, address: usize) -> bool {
        let entries = &mut [0; HUGE_PAGE / PAGE_BYTES][..HUGE_PAGE / page_size()];
        let is_ours = |entry: &&u64| **entry & (PRESENT | EXCLUSIVE) == PRESENT | EXCLUSIVE;
        self.read(address, entries).is_some()
            && entries.iter().filter(is_ours).count() * 16 >= entries.len() * 15
    }
}

/// The parts of `bytes` that may hold anything but zeros, in order. `None` if the kernel does not tell.
pub fn written(bytes: &[u8]) -> Option<Vec<Range<usize>>> {
    let (map, page, base) = (PageMap::open()?, page_size(), bytes.as_ptr().addr());
    let (mut parts, mut entries, mut start) = (Vec::<Range<usize>>::new(), vec![0; 4096], 0);
    while start < bytes.len() {
        let pages = (bytes.len() - start + (base + start) % page).div_ceil(page).min(entries.len());
        map.read(base + start, &mut entries[..pages])?;
        for entry in &entries[..pages] {
            let end = (start + page - (base + start) % page).min(bytes.len());
            match parts.last_mut() {
                _ if entry & (PRESENT | SWAPPED) == 0 => {}
                Some(last) if last.end == start => last.end = end,
                _ => parts.push(start..end),
            }
            start = end;
        }
    }
    Some(parts)
}

/// Maps the pages of `bytes` in one system call, which is faster than one page fault for each.
pub fn prefault(bytes: &mut [u8]) {
    let Range { start, end } = bytes.as_ptr_range();
    let _ = populate(start.addr()..end.addr(), Touch::Write);
}

/// Maps the pages at these addresses as if they had been touched. Linux before 5.14 refuses.
pub fn populate(addresses: Range<usize>, touch: Touch) -> std::io::Result<()> {
    const MADV_POPULATE_READ: libc::c_int = 22;
    const MADV_POPULATE_WRITE: libc::c_int = 23;
    let advice = if touch == Touch::Write { MADV_POPULATE_WRITE } else { MADV_POPULATE_READ };
    advise(addresses.start / page_size() * page_size()..addresses.end, advice)
}

/// Moves the [`HUGE_PAGE`] bytes at `address` into one page. Linux before 6.1 refuses.
pub fn collapse(address: usize) -> std::io::Result<()> {
    const MADV_COLLAPSE: libc::c_int = 25;
    advise(address..address + HUGE_PAGE, MADV_COLLAPSE)
}

fn advise(addresses: Range<usize>, advice: libc::c_int) -> std::io::Result<()> {
    // SAFETY: the callers' advice changes no byte and no access right, so it is harmless even if the
    // memory was freed.
    let call = || unsafe { libc::madvise(addresses.start as _, addresses.len(), advice) };
    if cfg!(target_os = "linux") && call() != 0 {
        return Err(std::io::Error::last_os_error());
    }
    Ok(())
}

/// Sets `bytes` to zero by giving their pages back to the kernel, so none becomes resident.
pub fn release(bytes: &mut [u8]) {
    let page = page_size();
    let (head, rest) = bytes.split_at_mut((bytes.as_ptr().addr().wrapping_neg() % page).min(bytes.len()));
    let (whole, tail) = rest.split_at_mut(rest.len() / page * page);
    // SAFETY: these are whole pages of the heap that only we use, and on Linux they read as zeros after.
    let released = cfg!(target_os = "linux")
        && !whole.is_empty()
        && unsafe { libc::madvise(whole.as_mut_ptr().cast(), whole.len(), libc::MADV_DONTNEED) } == 0;
    if !released {
        whole.fill(0);
    }
    head.fill(0);
    tail.fill(0);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn written_parts_cover_every_byte_that_is_set_and_release_clears_just_its_range() {
        let mut bytes = vec![0u8; 64 << 20];
        let marks = [0, 5, 4095, 4096, 20 << 20, (64 << 20) - 8];
        marks.iter().for_each(|&at| bytes[7 + at] = 1);
        let parts = written(&bytes[7..]).unwrap();
        assert!(marks.iter().all(|at| parts.iter().any(|part| part.contains(at))), "{parts:?}");
        // The kernel may give each mark a huge page.
        assert!(parts.iter().map(Range::len).sum::<usize>() <= 8 << 20);

        release(&mut bytes[8..(64 << 20) - 1]);
        assert_eq!(memchr::memchr_iter(1, &bytes).collect::<Vec<_>>(), [7, (64 << 20) - 1]);
    }
}
