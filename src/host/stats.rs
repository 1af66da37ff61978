//! The `bf` section of INFO. The counters are atomic because UNLINK frees on another thread.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redis_module::raw;

use super::c_text;
use crate::base::cpu::Kernel;
use crate::base::error::{Error, Refusal};

pub static VALUES: AtomicU64 = AtomicU64::new(0);
pub static BYTES: AtomicU64 = AtomicU64::new(0);
pub static GROWTHS: AtomicU64 = AtomicU64::new(0);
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
        (c"filters", VALUES.load(Relaxed)),
        (c"bytes", BYTES.load(Relaxed)),
        (c"growths", GROWTHS.load(Relaxed)),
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
