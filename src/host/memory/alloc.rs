//! Rust's allocations, taken from the server so that they count in `used_memory`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

use redis_module::raw;

use crate::base::memory::block::NATURAL_ALIGN;

/// Before Redis 7.4, a smaller block is cleared by hand, and a larger one is probed for first.
const PROBE_FROM: usize = 1 << 20;

/// Returns null on failure, where the crate's allocator aborts. Outside a server, as in tests, it
/// is the system's allocator: the server sets its pointers before our first allocation.
struct ServerAlloc;

#[global_allocator]
static ALLOCATOR: ServerAlloc = ServerAlloc;

// SAFETY: blocks come from the server's thread-safe allocator, or always from the system's, and
// are aligned as asked.
unsafe impl GlobalAlloc for ServerAlloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the pointers are written once, before any other thread of ours can run. A block
        // that is aligned by hand has room before it for the address to free.
        unsafe {
            let Some(alloc) = raw::RedisModule_TryAlloc.or(raw::RedisModule_Alloc) else {
                return System.alloc(layout);
            };
            if layout.align() <= NATURAL_ALIGN {
                return alloc(layout.size()).cast();
            }
            let base = alloc(layout.size() + layout.align()).cast::<u8>();
            if base.is_null() {
                return base;
            }
            let block = base.add(layout.align() - base.addr() % layout.align());
            block.cast::<*mut u8>().sub(1).write(base);
            block
        }
    }

    /// `calloc` hands out fresh pages without touching them, so a large layer takes no time.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`; only blocks that were just allocated are written.
        unsafe {
            let Some(calloc) = raw::RedisModule_Calloc else { return System.alloc_zeroed(layout) };
            let try_calloc = raw::RedisModule_TryCalloc;
            if layout.align() > NATURAL_ALIGN || (try_calloc.is_none() && layout.size() < PROBE_FROM) {
                let block = self.alloc(layout);
                if !block.is_null() {
                    block.write_bytes(0, layout.size());
                }
                return block;
            }
            let block = match try_calloc {
                Some(try_calloc) => try_calloc(1, layout.size()),
                None if can_allocate(layout.size()) => calloc(1, layout.size()),
                None => null_mut(),
            };
            block.cast()
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `alloc` or `alloc_zeroed` with this layout, or is a byte
        // string that the server allocated and handed over.
        unsafe {
            let Some(free) = raw::RedisModule_Free else { return System.dealloc(block, layout) };
            let base =
                if layout.align() > NATURAL_ALIGN { block.cast::<*mut u8>().sub(1).read() } else { block };
            free(base.cast());
        }
    }
}

/// Before Redis 7.4, `Calloc` aborts on failure. This asks the kernel first, for the largest size
/// class that the block may fall in.
fn can_allocate(size: usize) -> bool {
    let (size, access) = (size + size / 4, libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: a new private mapping is made and removed without being used.
    unsafe {
        let probe = libc::mmap(null_mut(), size, access, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
        probe != libc::MAP_FAILED && libc::munmap(probe, size) == 0
    }
}
