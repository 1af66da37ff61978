//! The `bf` section of INFO. The counters are atomic because UNLINK frees on another thread.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redis_module::raw;

use crate::base::cpu::Kernel;
use crate::base::error::{Error, Refusal};
use crate::base::memory::large_blocks::LargeBlocks;
use crate::host::c_text;

/// A total that only the main thread adds to, which needs no locked instruction, and that any thread
/// takes from.
pub struct Total {
    added: AtomicU64,
    taken: AtomicU64,
}

impl Total {
    const fn new() -> Self {
        Self { added: AtomicU64::new(0), taken: AtomicU64::new(0) }
    }

    #[inline(always)]
    pub fn add(&self, amount: u64) {
        self.added.store(self.added.load(Relaxed).wrapping_add(amount), Relaxed);
    }

    pub fn take(&self, amount: u64) {
        self.taken.fetch_add(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.added.load(Relaxed).wrapping_sub(self.taken.load(Relaxed))
    }
}

pub static VALUES: Total = Total::new();
pub static BYTES: Total = Total::new();
pub static GROWTHS: Total = Total::new();
static REFUSED_MEMORY: AtomicU64 = AtomicU64::new(0);
static REFUSED_FULL: AtomicU64 = AtomicU64::new(0);

/// Counts an error if it is a refusal to make or grow a filter.
pub fn count_refusal(error: &Error) {
    let counter = match error.refusal() {
        Some(Refusal::Memory) => &REFUSED_MEMORY,
        Some(Refusal::Full) => &REFUSED_FULL,
        None => return,
    };
    counter.fetch_add(1, Relaxed);
}

pub unsafe extern "C" fn report(ctx: *mut raw::RedisModuleInfoCtx, _for_crash_report: c_int) {
    let (memory, full) = (REFUSED_MEMORY.load(Relaxed), REFUSED_FULL.load(Relaxed));
    let fields = [
        (c"filters", VALUES.get()),
        (c"bytes", BYTES.get()),
        (c"growths", GROWTHS.get()),
        (c"bytes_to_populate", LargeBlocks::lock().bytes_to_populate()),
        (c"refusals", memory + full),
        (c"refusals_memory", memory),
        (c"refusals_full", full),
    ];
    // SAFETY: the server passes a live context, and copies the strings.
    unsafe {
        api!(RedisModule_InfoAddSection)(ctx, c"".as_ptr());
        for (name, value) in fields {
            api!(RedisModule_InfoAddFieldULongLong)(ctx, name.as_ptr(), value);
        }
        api!(RedisModule_InfoAddFieldCString)(
            ctx,
            c"kernel".as_ptr(),
            c_text(Kernel::best().name()).as_ptr(),
        );
    }
}
