//! A thread that maps the pages of large layers before the main thread gets to them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock, Weak};

use super::background;
use crate::base::faults::PageSet;
use crate::base::pages::Touch;

/// The pages, how they will be used, whether to use huge pages, and a flag that is cleared to cancel the job.
/// The thread drops the flag when it is done, which is how a [`Mapping`] knows.
type Job = (Vec<PageSet>, Touch, bool, Arc<AtomicBool>);

static JOBS: LazyLock<Sender<Job>> = LazyLock::new(|| {
    let (sender, jobs) = mpsc::channel::<Job>();
    background::spawn("bf_map_pages", move || {
        for (sets, touch, huge, wanted) in jobs {
            let go_on = |_| {
                std::thread::yield_now();
                wanted.load(Relaxed)
            };
            sets.iter().for_each(|set| _ = set.map(touch, huge, go_on));
        }
    });
    sender
});

pub struct Mapping(Weak<AtomicBool>);

/// If there is no thread, the mapping is over at once, and the pages are faulted in as usual.
pub fn start(sets: Vec<PageSet>, touch: Touch, huge: bool) -> Mapping {
    let wanted = Arc::new(AtomicBool::new(true));
    let mapping = Mapping(Arc::downgrade(&wanted));
    let _ = JOBS.send((sets, touch, huge, wanted));
    mapping
}

impl Mapping {
    pub fn cancel(&self) {
        self.0.upgrade().inspect(|wanted| wanted.store(false, Relaxed));
    }

    pub fn is_over(&self) -> bool {
        self.0.strong_count() == 0
    }
}
