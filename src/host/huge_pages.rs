//! A thread that moves large layers into huge pages, which makes a random access much quicker.
//!
//! Asking for huge pages at allocation would make each first write clear 2 MiB, and a sparse filter take
//! all of its memory. So a piece is moved only once nearly all of it is written. A fork and its writes
//! split pieces again, and the next round after the child has gone joins them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::background;
use super::settings::Setting;
use crate::base::lazy_blocks::LazyBlocks;
use crate::base::pages::{self, HUGE_PAGE, PageMap};
use crate::base::parse;

const SHORTEST_REST: Duration = Duration::from_millis(250);
/// After a round, the thread sleeps this many times as long as it spent checking pages, so an idle server
/// spends 0.5% of a core.
const REST_PER_LOOK: u32 = 200;
/// A call that takes longer has moved a piece, and not just found it huge already.
const LONGEST_LOOK: Duration = Duration::from_micros(100);
/// One refusal may be for a piece that was just cleared. So many in a row mean that there are no huge pages.
const MOST_REFUSALS: u32 = 8;
/// The sleep after [`MOST_REFUSALS`] refusals. It is long because each try may make the kernel compact or
/// reclaim memory.
const REST_AFTER_REFUSALS: Duration = Duration::from_secs(30);

static ENABLED: AtomicBool = AtomicBool::new(true);
/// The kernel would move pages even against a choice of `never`.
static MACHINE_ALLOWS: LazyLock<bool> = LazyLock::new(|| {
    std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled")
        .is_ok_and(|choice| !choice.contains("[never]"))
});
static THREAD: OnceLock<Option<Thread>> = OnceLock::new();

pub static SETTING: Setting = Setting {
    name: "bf-huge-pages",
    argument: "HUGE_PAGES",
    show: || if ENABLED.load(Relaxed) { "yes" } else { "no" }.into(),
    set: |text| parse::switch(text).map(|on| ENABLED.store(on, Relaxed)),
};

/// Starts the thread once. It never ends, so this waits for the server's cron: until the load is
/// complete, the server may still unload the module.
pub fn start() {
    THREAD.get_or_init(|| {
        let work = || {
            let mut refusals = 0;
            loop {
                thread::park_timeout(round(&mut refusals).max(SHORTEST_REST));
            }
        };
        MACHINE_ALLOWS.then(|| background::spawn("bf_huge_pages", work))?
    });
}

/// Whether the setting and the machine allow huge pages.
pub fn are_wanted() -> bool {
    ENABLED.load(Relaxed) && *MACHINE_ALLOWS
}

/// Wakes the thread early. A huge page that was split while a forked child ran keeps its old copy in memory
/// until it is joined again.
pub fn wake() {
    THREAD.get().into_iter().flatten().for_each(Thread::unpark);
}

/// Goes once through the large layers, and returns how long to rest.
fn round(refusals: &mut u32) -> Duration {
    let (mut next, mut looking, mut map) = (0, Duration::ZERO, None);
    loop {
        // The lock is not held over the move, so freeing a filter never waits for it.
        let piece = LazyBlocks::lock().huge_piece_from(next);
        let Some(piece) = piece.filter(|_| ENABLED.load(Relaxed)) else { break };
        let Some(map) = map.get_or_insert_with(PageMap::open) else { return REST_AFTER_REFUSALS };
        let start = Instant::now();
        let outcome = map.is_mostly_ours(piece).then(|| pages::collapse(piece));
        let took = start.elapsed();
        match outcome {
            Some(Err(_)) => *refusals += 1,
            Some(Ok(())) if took > LONGEST_LOOK => *refusals = 0,
            _ => {}
        }
        if *refusals == MOST_REFUSALS {
            *refusals = 0;
            thread::sleep(REST_AFTER_REFUSALS);
        } else if took > LONGEST_LOOK {
            // A move holds a lock that the server needs to map memory, so let the server have its turn.
            thread::sleep(took);
        } else {
            looking += took;
        }
        next = piece + HUGE_PAGE;
    }
    looking * REST_PER_LOOK
}
