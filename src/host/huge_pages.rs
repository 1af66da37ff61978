//! A thread that moves large layers into huge pages, which makes a random access much quicker.
//!
//! Asking for huge pages at allocation would make each first write clear 2 MiB, and a sparse filter take
//! all of its memory. So a piece is moved only once nearly all of it is written. A fork and its writes
//! split pieces again, and the next round after the child has gone joins them.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{Builder, sleep};
use std::time::{Duration, Instant};

use super::settings::Setting;
use crate::base::pages::{self, HUGE_PAGE, LazyBlocks, PageMap};
use crate::base::parse;

const SHORTEST_REST: Duration = Duration::from_millis(250);
/// The rest after a round is this many times its looking, so an idle server spends 0.5% of a core.
const REST_PER_LOOK: u32 = 200;
/// The rest when the kernel has no huge page to give. Each try may compact memory.
const REST_AFTER_REFUSAL: Duration = Duration::from_secs(30);
/// A call that takes longer has moved a piece, and not just found it huge already.
const LONGEST_LOOK: Duration = Duration::from_micros(100);

static ENABLED: AtomicBool = AtomicBool::new(true);

pub static SETTING: Setting = Setting {
    name: "bf-huge-pages",
    argument: "HUGE_PAGES",
    show: || if ENABLED.load(Relaxed) { "yes" } else { "no" }.into(),
    set: |text| parse::switch(text).map(|on| ENABLED.store(on, Relaxed)),
};

/// Starts the thread. It never ends, since a module with data types cannot be unloaded.
pub fn start() {
    let work = || {
        loop {
            sleep(round().max(SHORTEST_REST));
        }
    };
    if let Err(error) = Builder::new().name("bf_huge_pages".into()).spawn(work) {
        super::log::warn(format_args!("filters will not use huge pages: {error}"));
    }
}

/// Goes once through the large layers, and returns how long to rest.
fn round() -> Duration {
    let (mut next, mut looking, mut map) = (0, Duration::ZERO, None);
    loop {
        // The lock is not held over the move, so freeing a filter never waits for it.
        let piece = LazyBlocks::lock().huge_piece_from(next);
        let Some(piece) = piece.filter(|_| ENABLED.load(Relaxed)) else { break };
        let Some(map) = map.get_or_insert_with(PageMap::open) else { return REST_AFTER_REFUSAL };
        let start = Instant::now();
        if map.is_mostly_ours(piece)
            && let Err(error) = pages::collapse(piece)
            && !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::ResourceBusy)
        {
            return REST_AFTER_REFUSAL;
        }
        let took = start.elapsed();
        if took > LONGEST_LOOK {
            // A move holds a lock that the server needs to map memory, so let the server have its turn.
            sleep(took);
        } else {
            looking += took;
        }
        next = piece + HUGE_PAGE;
    }
    looking * REST_PER_LOOK
}
