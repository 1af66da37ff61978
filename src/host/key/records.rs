//! Records of the writes to keys that are being rebuilt.
//!
//! A record lives only in the primary's memory, under the key's name, so it also gets the writes to a key that is
//! missing. Whatever could make it incomplete drops it. Its reader then gets an error, and the rebuild starts over.
//! No write is ever refused for a record's sake.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_128;

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::memory::cost::Cost;
use crate::base::record::{self, LEASE, Op, PAGE_BYTES};
use crate::host::api::arg::Arg;
use crate::host::api::server::Server;

/// The unread bytes of all records together.
const MOST_BYTES: usize = 256 << 20;
/// What an entry of [`Record::failed`] takes.
const FAILURE_BYTES: usize = 48;

struct Record {
    database: c_int,
    token: Vec<u8>,
    renewed: Instant,
    /// The number of the first of `pages`.
    first: u64,
    pages: VecDeque<Vec<u8>>,
    /// The pages from this number on have not been read, so they can still take entries.
    unread: u64,
    /// The last write of each item that failed, by the item's hash. Its retries are left out.
    failed: HashMap<u128, Op>,
}

#[derive(Default)]
struct Records {
    /// One name may have a record in several databases.
    by_name: HashMap<Vec<u8>, Vec<Record>>,
    bytes: usize,
}

static ANY_OPEN: AtomicBool = AtomicBool::new(false);
thread_local!(static RECORDS: RefCell<Records> = RefCell::default());

impl Record {
    fn bytes(&self) -> usize {
        self.pages.iter().map(Vec::len).sum::<usize>() + self.failed.len() * FAILURE_BYTES
    }

    /// Returns the bytes that the entry takes.
    fn push(&mut self, op: Op, item: &[u8], failed: bool) -> usize {
        let known = self.failed.len();
        if failed && self.failed.insert(xxh3_128(item), op) == Some(op) {
            return 0;
        }
        let can_extend = self.first + self.pages.len() as u64 > self.unread;
        if !can_extend || self.pages.back().is_none_or(|page| page.len() >= PAGE_BYTES) {
            self.pages.push_back(Vec::new());
        }
        self.pages.back_mut().map_or(0, |page| record::push(page, op, item))
            + (self.failed.len() - known) * FAILURE_BYTES
    }
}

impl Records {
    fn find(&mut self, server: Server, key: &Arg) -> Option<&mut Record> {
        let same_name = self.by_name.get_mut(key.bytes())?;
        same_name.iter_mut().find(|record| record.database == server.database())
    }

    /// Drops those of one name's records that `is_lost` picks.
    fn drop_named(&mut self, name: &[u8], is_lost: impl Fn(&Record) -> bool) {
        let Some(same_name) = self.by_name.get_mut(name) else { return };
        self.bytes -=
            same_name.extract_if(.., |record| is_lost(record)).map(|lost| lost.bytes()).sum::<usize>();
        if same_name.is_empty() {
            self.by_name.remove(name);
        }
        ANY_OPEN.store(!self.by_name.is_empty(), Relaxed);
    }

    fn drop_any(&mut self, is_lost: impl Fn(&Record) -> bool) {
        let losers = self.by_name.iter().filter(|(_, same_name)| same_name.iter().any(&is_lost));
        for name in losers.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.drop_named(&name, &is_lost);
        }
    }
}

/// Whether any key is being recorded. This is all that other writes pay.
#[inline(always)]
pub fn any_open() -> bool {
    ANY_OPEN.load(Relaxed)
}

/// Starts an empty record. Its own token may start it again.
pub fn start(server: Server, key: &Arg, token: &[u8]) -> Result<()> {
    stop(server, key, token);
    RECORDS.with_borrow_mut(|all| {
        if all.find(server, key).is_some() {
            return Err(Error::RecordTaken(LEASE.as_secs()));
        }
        all.by_name.entry(key.bytes().into()).or_default().push(Record {
            database: server.database(),
            token: token.into(),
            renewed: Instant::now(),
            first: 0,
            pages: VecDeque::new(),
            unread: 0,
            failed: HashMap::new(),
        });
        ANY_OPEN.store(true, Relaxed);
        Ok(())
    })
}

pub fn stop(server: Server, key: &Arg, token: &[u8]) {
    let is_ours = |record: &Record| record.database == server.database() && record.token == token;
    RECORDS.with_borrow_mut(|all| all.drop_named(key.bytes(), is_ours));
}

/// Forgets the pages before number `cursor`, and renews the lease. Returns the next cursor, the bytes that wait
/// after this page, and the page. It is empty if nothing waits.
pub fn read(server: Server, key: &Arg, token: &[u8], cursor: u64) -> Result<(u64, u64, Vec<u8>)> {
    RECORDS.with_borrow_mut(|all| {
        let record = all.find(server, key).filter(|record| record.token == token).ok_or(Error::NoRecord)?;
        if !(record.first..=record.unread).contains(&cursor) {
            return Err(Error::Message("ERR the cursor must be the last one that was sent or returned"));
        }
        let freed: usize =
            record.pages.drain(..(cursor - record.first) as usize).map(|page| page.len()).sum();
        let page = record.pages.front().cloned().unwrap_or_default();
        let next = cursor + u64::from(!page.is_empty());
        let left: usize = record.pages.iter().skip(1).map(Vec::len).sum();
        (record.first, record.unread, record.renewed) = (cursor, next.max(record.unread), Instant::now());
        all.bytes -= freed;
        Ok((next, left as u64, page))
    })
}

/// Appends to the key's record, if it has one. With `failed`, the writes found no filter to change.
pub fn append<'a>(server: Server, key: &Arg, writes: impl Iterator<Item = (Op, &'a [u8])>, failed: bool) {
    let over_limit = RECORDS.with_borrow_mut(|all| {
        let room = MOST_BYTES.saturating_sub(all.bytes);
        let (record, mut added) = (all.find(server, key)?, 0);
        for (op, item) in writes {
            added += record.push(op, item, failed);
            if added > room {
                break;
            }
        }
        all.bytes += added;
        Some((added > room, added as u64, all.bytes as u64))
    });
    if over_limit
        .is_some_and(|(over, added, held)| over || server.admit(Cost::of_bytes(added), held).is_err())
    {
        spoil(server, key);
    }
}

/// Drops the key's record, after a write that is not a list of items.
pub fn spoil(server: Server, key: &Arg) {
    if any_open() {
        RECORDS.with_borrow_mut(|all| {
            all.drop_named(key.bytes(), |record| record.database == server.database())
        });
    }
}

/// [`spoil`], for a callback that is not told its database.
pub(in crate::host) fn spoil_name(name: &[u8]) {
    RECORDS.with_borrow_mut(|all| all.drop_named(name, |_| true));
}

/// Drops the records of one database, or of all.
pub(in crate::host) fn spoil_all(database: Option<c_int>) {
    RECORDS.with_borrow_mut(|all| all.drop_any(|record| database.is_none_or(|it| it == record.database)));
}

/// `since_last` is the time since the last call. A reader cannot renew its lease while the server is stalled.
pub(in crate::host) fn end_leases(since_last: Duration) {
    if any_open() {
        RECORDS.with_borrow_mut(|all| all.drop_any(|record| record.renewed.elapsed() > LEASE + since_last));
    }
}
