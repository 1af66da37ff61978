//! The module's one thread, which gives large layers their memory, and its setting.

use std::mem::zeroed;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::base::memory::large_blocks::LargeBlocks;
use crate::base::memory::populate;
use crate::base::parse;
use crate::host::api::log;
use crate::host::settings::Setting;

static HUGE_PAGES: AtomicBool = AtomicBool::new(true);

pub static HUGE_PAGES_SETTING: Setting = Setting {
    name: "bf-huge-pages",
    argument: "HUGE_PAGES",
    show: || if HUGE_PAGES.load(Relaxed) { "yes" } else { "no" }.into(),
    set: |text| {
        HUGE_PAGES.store(parse::switch(text)?, Relaxed);
        LargeBlocks::lock().make_huge_from(0);
        Ok(())
    },
};

#[cfg(target_os = "linux")]
static CPUS: std::sync::OnceLock<libc::cpu_set_t> = std::sync::OnceLock::new();

/// To be called at load. `server_cpulist` pins the main thread later, and a new thread would inherit that.
pub fn note_cpus() {
    // SAFETY: the set is plain data, and its size is given.
    #[cfg(target_os = "linux")]
    unsafe {
        let mut cpus = zeroed();
        if libc::sched_getaffinity(0, size_of_val(&cpus), &mut cpus) == 0 {
            let _ = CPUS.set(cpus);
        }
    }
}

/// Starts the thread once. It never ends, so this is called from the server's events: until the module's load is
/// complete, the server may still unload it.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let thread = std::thread::Builder::new().name("bf_populate".into()).spawn(|| {
            keep_out_of_the_way();
            populate::run(|| HUGE_PAGES.load(Relaxed))
        });
        if let Err(error) = thread {
            log::warn(format_args!("the thread that populates large layers did not start: {error}"));
        }
    });
}

/// Leaves the watchdog's and the shutdown's signals to the server, and never takes the CPU from a running thread.
fn keep_out_of_the_way() {
    // SAFETY: the structures are plain data, and the calls change only this thread.
    unsafe {
        let mut signals = zeroed();
        libc::sigemptyset(&mut signals);
        for signal in [libc::SIGALRM, libc::SIGINT, libc::SIGTERM] {
            libc::sigaddset(&mut signals, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
        #[cfg(target_os = "linux")]
        {
            CPUS.get().map(|cpus| libc::sched_setaffinity(0, size_of_val(cpus), cpus));
            libc::sched_setscheduler(0, libc::SCHED_BATCH, &zeroed());
        }
    }
}
