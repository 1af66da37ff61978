//! The dumps in progress, so that one fails if its value is replaced or loses items meanwhile.
//!
//! A cursor has no room to say which dump it belongs to, because RedisBloom's format fixes it. So the server
//! remembers each dump. A dump gives its value a stamp when it starts, and a change that would spoil a copy
//! takes the stamp away. The dump goes on only while the value at its key has the same stamp.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// Unfinished dumps are remembered for this many keys, and for this many of each key.
const MOST_KEYS: usize = 1 << 16;
const MOST_OF_A_KEY: usize = 32;
/// After this long, an idle dump is no longer suspected of being the one that a call goes on with.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// Tells apart the states of values that have been dumped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp(pub(in crate::host) u32);

impl Stamp {
    pub(in crate::host) const BITS: u32 = 20;
    /// The value has not been dumped, and has had no change that would spoil a dump.
    pub(in crate::host) const FRESH: Self = Self(0);
    /// The value has had such a change since its last dump began.
    pub(in crate::host) const SPOILT: Self = Self(1);

    /// This stamp if it is a dump's, or else a new one.
    pub(in crate::host) fn or_new(self) -> Self {
        thread_local! {
            static ISSUED: Cell<u32> = const { Cell::new(0) };
        }
        if self != Self::FRESH && self != Self::SPOILT {
            return self;
        }
        ISSUED.set((ISSUED.get() + 1) % ((1 << Self::BITS) - 2));
        Self(ISSUED.get() + 2)
    }
}

/// A call that asks for a piece of a dump.
#[derive(Clone, Copy)]
pub struct Request {
    /// A hash of the database and the key's name.
    pub(in crate::host) key: u64,
    pub(in crate::host) client: u64,
    /// 0 starts a dump.
    pub(in crate::host) cursor: u64,
}

/// What is known of the dump that a request belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// This server gave the cursor out, and the value is still the same.
    Sound,
    /// The value has been replaced or has changed since the dump began.
    Spoilt,
    /// The cursor is an old one, or is from before a restart or from another server.
    Unknown { may_be_spoilt: bool },
}

struct Dump {
    /// The last request that was answered, which may be sent again.
    last: Request,
    /// The cursor that it was given.
    next: u64,
    stamp: Stamp,
    used: Instant,
    /// Whether its client has been sent the error.
    failed: bool,
}

thread_local! {
    /// The dumps of each key, the least recently used first.
    static DUMPS: RefCell<HashMap<u64, Vec<Dump>>> = RefCell::default();
    /// Whether a dump has been forgotten for lack of room. An unknown cursor may then be of a spoilt one.
    static HAS_FORGOTTEN: Cell<bool> = const { Cell::new(false) };
}

impl Request {
    fn continues(self, dump: &Dump) -> bool {
        [dump.last.cursor, dump.next].contains(&self.cursor)
    }

    /// The dump of the key that this request most likely belongs to. A client may use another connection for
    /// each call, or one for two dumps. Where the connection does not tell, a spoilt dump is assumed, because
    /// an error is better than a bad copy.
    fn find(self, dumps: &[Dump], stamp: Stamp) -> Option<usize> {
        let likelihood = |&(_, dump): &(usize, &Dump)| {
            let is_suspect = dump.stamp != stamp && !dump.failed && dump.used.elapsed() < ABANDONED_AFTER;
            (dump.next == self.cursor, self.continues(dump), dump.last.client == self.client, is_suspect)
        };
        dumps.iter().enumerate().max_by_key(likelihood).map(|(index, _)| index)
    }

    /// `stamp` is that of the value which is at the key now.
    pub(in crate::host) fn standing(self, stamp: Stamp) -> Standing {
        DUMPS.with_borrow_mut(|all| {
            let dumps = all.get_mut(&self.key).map_or(&mut [][..], |dumps| dumps);
            match self.find(dumps, stamp).map(|index| &dumps[index]) {
                _ if self.cursor == 0 => Standing::Sound,
                Some(dump) if self.continues(dump) && dump.stamp == stamp => Standing::Sound,
                Some(&Dump { last, next, stamp, .. }) if [last.cursor, next].contains(&self.cursor) => {
                    // The error may have gone to any of this connection's dumps, so none of them goes on.
                    let alike =
                        dumps.iter_mut().filter(|it| (it.last.client, it.next) == (last.client, next));
                    alike.for_each(|dump| (dump.stamp, dump.failed) = (stamp, true));
                    Standing::Spoilt
                }
                other => Standing::Unknown {
                    may_be_spoilt: HAS_FORGOTTEN.get()
                        || other.map_or(stamp == Stamp::SPOILT, |dump| dump.stamp != stamp),
                },
            }
        })
    }

    /// Notes that the request was answered with the cursor `next`, which is 0 at the end of the dump.
    pub(in crate::host) fn answered(self, next: u64, stamp: Stamp) {
        DUMPS.with_borrow_mut(|all| {
            let mut dumps = all.remove(&self.key).unwrap_or_default();
            if let Some(index) =
                self.find(&dumps, stamp).filter(|&it| self.cursor > 0 && self.continues(&dumps[it]))
            {
                dumps.remove(index);
            }
            if next > 0 {
                if dumps.len() == MOST_OF_A_KEY && !dumps.remove(0).failed {
                    HAS_FORGOTTEN.set(true);
                }
                dumps.push(Dump { last: self, next, stamp, used: Instant::now(), failed: false });
            }
            if all.len() == MOST_KEYS {
                HAS_FORGOTTEN.set(true);
                *all = HashMap::new();
            }
            if !dumps.is_empty() {
                all.insert(self.key, dumps);
            }
        });
    }
}
