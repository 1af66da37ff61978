//! Threads that stay out of the way of the server's main thread.

use std::mem::zeroed;
use std::thread::{Builder, Thread};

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

/// Runs `work` on a thread that leaves the watchdog's and the shutdown's signals to the server.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Option<Thread> {
    let thread = Builder::new().name(name.into()).spawn(|| {
        // SAFETY: the sets are plain data, and the calls change only this thread.
        unsafe {
            let mut signals = zeroed();
            libc::sigemptyset(&mut signals);
            for signal in [libc::SIGALRM, libc::SIGINT, libc::SIGTERM] {
                libc::sigaddset(&mut signals, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
            #[cfg(target_os = "linux")]
            CPUS.get().map(|cpus| libc::sched_setaffinity(0, size_of_val(cpus), cpus));
        }
        work();
    });
    let warn = |error: &_| super::log::warn(format_args!("the thread {name} did not start: {error}"));
    thread.inspect_err(warn).ok().map(|handle| handle.thread().clone())
}
