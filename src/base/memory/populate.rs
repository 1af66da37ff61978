//! The loop of the thread that works on the pages of [`LargeBlocks`].

use std::io::ErrorKind;
use std::ops::Range;
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use super::large_blocks::{LargeBlocks, Work};
use super::machine;
use super::pages::{self, HUGE_PAGE};

/// The thread leaves the machine this much, and looks at it again each time that it has taken half as much.
const SPARED_BYTES: u64 = 128 << 20;
const REST: Duration = Duration::from_secs(1);
/// The kernel may refuse a page that is in use just then. So many refusals in a row mean that it has no huge pages.
const MOST_REFUSALS: u32 = 8;
/// After a refusal, all blocks are tried again a [`REST`] later. Each try may make the kernel compact memory, so the
/// delay doubles while refusals go on, this many times at most.
const MOST_DOUBLINGS: u32 = 6;

/// The kernel would make huge pages on request even if they are set to `never`.
static MACHINE_ALLOWS_HUGE_PAGES: LazyLock<bool> = LazyLock::new(|| {
    std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled")
        .is_ok_and(|choice| !choice.contains("[never]"))
});

#[derive(Default)]
struct Worker {
    /// When the machine's memory was last read, what could be taken then, and what has been since.
    read: Option<Instant>,
    room: u64,
    taken: u64,
    refusals: u32,
    first_refusal: Option<Instant>,
    doublings: u32,
}

/// Works on the calling thread for good.
pub fn run(wants_huge_pages: impl Fn() -> bool) -> ! {
    LargeBlocks::lock().set_worker(thread::current());
    let mut worker = Worker::default();
    loop {
        let (huge, start) = (wants_huge_pages() && *MACHINE_ALLOWS_HUGE_PAGES, Instant::now());
        match worker.next_work() {
            Some(Work::Populate { block, addresses }) if worker.populate(addresses.clone(), huge) => {
                LargeBlocks::lock().populated(block, addresses);
                thread::yield_now();
            }
            Some(Work::Populate { .. }) => thread::park_timeout(REST / 10),
            // This is not urgent, and it holds a lock that the main thread needs for its own memory.
            Some(Work::MakeHuge(page)) if huge && worker.make_huge(page) => thread::sleep(start.elapsed()),
            Some(Work::MakeHuge(_)) => {}
            None => worker.rest(),
        }
    }
}

impl Worker {
    /// The list is not locked during the work, so freeing a value never waits for it.
    fn next_work(&mut self) -> Option<Work> {
        if self.first_refusal.take_if(|refusal| refusal.elapsed() >= REST * (1 << self.doublings)).is_some() {
            (self.refusals, self.doublings) = (0, MOST_DOUBLINGS.min(self.doublings + 1));
            LargeBlocks::lock().make_huge_from(0);
        }
        let is_stale =
            self.taken >= SPARED_BYTES / 2 || self.read.is_none_or(|read| read.elapsed() >= REST / 10);
        if is_stale && LargeBlocks::lock().bytes_to_populate() > 0 {
            self.room = machine::available_memory().saturating_sub(SPARED_BYTES);
            (self.read, self.taken) = (Some(Instant::now()), 0);
        }
        LargeBlocks::lock().next_work()
    }

    /// Returns `false` if the machine has no room for these addresses yet. They need none if calls have written them.
    fn populate(&mut self, addresses: Range<usize>, huge: bool) -> bool {
        if self.taken + addresses.len() as u64 > self.room {
            return pages::are_resident(addresses);
        }
        self.taken += addresses.len() as u64;
        huge && addresses.len() == HUGE_PAGE && self.make_huge(addresses.start)
            // Any other error is from a kernel that cannot populate, so waiting would not help.
            || !pages::populate(addresses).is_err_and(|error| error.kind() == ErrorKind::OutOfMemory)
    }

    fn rest(&mut self) {
        if self.first_refusal.is_none() {
            self.doublings = 0;
        }
        thread::park_timeout(REST);
    }

    fn make_huge(&mut self, page: usize) -> bool {
        let done = self.refusals < MOST_REFUSALS && pages::make_huge(page);
        self.refusals = if done { 0 } else { MOST_REFUSALS.min(self.refusals + 1) };
        self.first_refusal = self.first_refusal.or((!done).then(Instant::now));
        done
    }
}
