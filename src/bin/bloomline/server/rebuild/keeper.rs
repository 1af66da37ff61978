//! What a rebuild holds on the server: the records of the writes to its keys, and its temporary keys.
//!
//! Both have a lease, so a program that is killed leaves nothing behind for long.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bloomline::base::record::LEASE;
use redis::{Cmd, cmd};

use super::journal::Journal;
use crate::server::Link;

/// It is the same for each try, so that a new one can take over the records of the last.
pub static TOKEN: LazyLock<String> = LazyLock::new(|| format!("{:016x}", RandomState::new().hash_one(())));

pub struct Record {
    pub key: String,
    /// The next page to read, or `None` once the record has been stopped.
    pub cursor: Option<u64>,
}

pub struct Keeper {
    link: Link,
    family: &'static str,
    journal: Arc<Journal>,
    /// The journal names a key by its index here.
    pub records: Vec<Record>,
    pub temporaries: Vec<String>,
    renewed: Instant,
}

pub fn lock(keeper: &Mutex<Keeper>) -> MutexGuard<'_, Keeper> {
    keeper.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Keeper {
    pub fn new(link: Link, family: &'static str, journal: Arc<Journal>) -> Self {
        Self { link, family, journal, records: Vec::new(), temporaries: Vec::new(), renewed: Instant::now() }
    }

    fn command(&self, key: &str, step: &str) -> Cmd {
        cmd(&format!("{}.RECORD", self.family)).arg(key).arg(&*TOKEN).arg(step).clone()
    }

    pub fn start_record(&mut self, key: String) -> Result<()> {
        self.link.read::<()>(&key, &self.command(&key, "START")).with_context(|| key.clone())?;
        self.records.push(Record { key, cursor: Some(0) });
        self.renew_if_due()
    }

    /// Moves all that these records hold now into the journal.
    pub fn drain(&mut self, indexes: Range<usize>) -> Result<()> {
        for index in indexes {
            // Writers may never pause, so this ends with what was waiting at the first read.
            let mut wanted = u64::MAX;
            while let Record { key, cursor: Some(cursor) } = &self.records[index]
                && wanted > 0
            {
                let (next, left, page): (u64, u64, Vec<u8>) =
                    self.link.read(key, self.command(key, "READ").arg(cursor))?;
                if !page.is_empty() {
                    self.journal.append(index, &page)?;
                }
                self.records[index].cursor = Some(next);
                wanted = left.min(wanted.saturating_sub(page.len() as u64));
            }
        }
        Ok(())
    }

    pub fn drain_all(&mut self) -> Result<()> {
        self.drain(0..self.records.len())
    }

    pub fn renew_if_due(&mut self) -> Result<()> {
        if self.renewed.elapsed() < LEASE / 10 {
            return Ok(());
        }
        self.renewed = Instant::now();
        for key in &self.temporaries {
            self.link.read::<()>(key, cmd("PEXPIRE").arg(key).arg(LEASE.as_millis() as u64))?;
        }
        self.drain_all()
    }

    fn release(&mut self) -> Result<()> {
        for key in &self.temporaries {
            self.link.read::<()>(key, cmd("UNLINK").arg(key))?;
        }
        for Record { key, .. } in self.records.iter().filter(|record| record.cursor.is_some()) {
            self.link.read::<()>(key, &self.command(key, "STOP"))?;
        }
        Ok(())
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.link.patience = Duration::from_secs(1);
        // If this fails, the leases end by themselves.
        drop(self.release());
    }
}
