//! Estimates the memory of the keys that have a TTL, which is all that a `volatile-*` policy can evict.
//!
//! The estimate is the size of a sample, and for each other key the mean of that sample without its largest
//! keys. A server outside a cluster takes the sample when a command needs it. A cluster node cannot: during a
//! command it looks for every key in that command's slot, and so finds no TTL or size for the others. It keeps a
//! sample ready in the background instead.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use redis_module::raw;

use crate::host::api::info::Info;
use crate::host::api::keyspace::{self, Database, Scan};
use crate::host::api::server::Server;
use crate::host::key::{handles, value};

/// A database is scanned until this many keys with a TTL are found, for this many steps at a time.
const SAMPLED_KEYS: usize = 32;
const SCAN_STEPS: usize = 1000;

/// A cluster node samples again after this time, or as soon as its data has changed by an eighth.
const SAMPLE_AGAIN: Duration = Duration::from_secs(10);
/// After this time a tick goes on to no other database.
const TIME_A_TICK: Duration = Duration::from_millis(1);

thread_local! {
    /// It is not dropped at exit, when the server's API may be gone.
    static SURVEY: ManuallyDrop<RefCell<Option<Survey>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// `dataset` is the bytes of all keys.
pub fn bytes(server: Server, dataset: u64) -> u64 {
    let databases = keyspace::databases(server);
    let bytes = if server.has(raw::REDISMODULE_CTX_FLAGS_CLUSTER) {
        SURVEY.with(|survey| survey.borrow().as_ref().map_or(0, |survey| survey.bytes(&databases)))
    } else {
        let mean_of_all = dataset / databases.iter().map(|database| database.keys).sum::<u64>().max(1);
        let estimate = |mut sample: Sample| {
            sample.go_on(server);
            let keys = sample.database.expiring;
            sample.bytes_of(keys).unwrap_or(mean_of_all.saturating_mul(keys))
        };
        samples(&databases).map(estimate).sum()
    };
    bytes.min(dataset)
}

/// Keeps the samples of a cluster node with a `volatile-*` policy up to date.
pub fn tick(server: Server) {
    const EVICTING_NODE: u32 = raw::REDISMODULE_CTX_FLAGS_CLUSTER
        | raw::REDISMODULE_CTX_FLAGS_MAXMEMORY
        | raw::REDISMODULE_CTX_FLAGS_EVICT;
    let last = SURVEY.with(|survey| survey.take());
    if server.flags() & EVICTING_NODE != EVICTING_NODE {
        return;
    }
    let info = Info::read(c"memory");
    if !info.text(c"maxmemory_policy").starts_with(b"volatile") {
        return;
    }
    let (databases, dataset) = (keyspace::databases(server), info.number(c"used_memory_dataset"));
    let mut survey = match last.filter(|last| last.still_fits(&databases, dataset)) {
        Some(last) if last.ended.is_none_or(|ended| ended.elapsed() < SAMPLE_AGAIN) => last,
        last => Survey {
            samples: samples(&databases).collect(),
            earlier: last.map(|last| last.samples),
            dataset,
            ended: None,
        },
    };
    survey.go_on(server);
    SURVEY.with(|place| place.replace(Some(survey)));
}

/// A sample of each database, taken over as many ticks as it needs.
struct Survey {
    samples: Vec<Sample>,
    /// The samples before these, which serve until these are complete.
    earlier: Option<Vec<Sample>>,
    /// The bytes of all keys when it began.
    dataset: u64,
    ended: Option<Instant>,
}

impl Survey {
    fn still_fits(&self, databases: &[Database], dataset: u64) -> bool {
        let near = |then: u64, now: u64| then.abs_diff(now) <= then / 8;
        let expiring_then = self.samples.iter().map(|sample| sample.database.expiring).sum();
        near(self.dataset, dataset) && near(expiring_then, databases.iter().map(|it| it.expiring).sum())
    }

    fn go_on(&mut self, server: Server) {
        let deadline = Instant::now() + TIME_A_TICK;
        for sample in self.samples.iter_mut().filter(|sample| sample.scan.is_some()) {
            sample.go_on(server);
            if Instant::now() >= deadline {
                break;
            }
        }
        if self.ended.is_none() && self.samples.iter().all(|sample| sample.scan.is_none()) {
            (self.ended, self.earlier) = (Some(Instant::now()), None);
        }
    }

    /// Keys that are newer than the sample may be of any size, so they count as nothing.
    fn bytes(&self, databases: &[Database]) -> u64 {
        let estimate = |sample: &Sample| {
            let now = databases.iter().find(|database| database.number == sample.database.number)?;
            sample.bytes_of(now.expiring.min(sample.database.expiring))
        };
        self.earlier.as_ref().unwrap_or(&self.samples).iter().filter_map(estimate).sum()
    }
}

/// The sizes of the first keys with a TTL that a scan of one database meets.
struct Sample {
    database: Database,
    /// `None` once the sample is complete.
    scan: Option<Scan>,
    sizes: Vec<u64>,
}

/// An empty sample for each database that has keys with a TTL.
fn samples(databases: &[Database]) -> impl Iterator<Item = Sample> {
    let start = |database: &Database| Sample {
        database: *database,
        scan: Some(Scan::of(database)),
        sizes: Vec::new(),
    };
    databases.iter().filter(|database| database.expiring > 0).map(start)
}

impl Sample {
    /// The bytes of so many keys, the sampled ones among them. A few large keys say little about the others,
    /// and too high an estimate would admit a filter that nothing makes room for.
    fn bytes_of(&self, keys: u64) -> Option<u64> {
        let mut sizes = self.sizes.clone();
        sizes.sort_unstable();
        sizes.truncate(keys as usize);
        let usual = &sizes[..sizes.len() - sizes.len() / 8];
        let mean = usual.iter().sum::<u64>().checked_div(usual.len() as u64)?;
        Some(mean.saturating_mul(keys - sizes.len() as u64).saturating_add(sizes.iter().sum()))
    }

    fn go_on(&mut self, server: Server) {
        let wanted = SAMPLED_KEYS.min(self.database.expiring as usize);
        // Keys whose size the server has to be asked for.
        let mut names = Vec::new();
        for _ in 0..SCAN_STEPS {
            let Some(scan) = &mut self.scan else { break };
            // SAFETY: the scan passes a live name, and a key that is open or null.
            let more = scan.step(server, |name, key| unsafe {
                if key.is_null() || api!(RedisModule_GetExpire)(key) < 0 {
                    return;
                }
                // One of our own values may be in the middle of a write, so the server must not look at it.
                if handles::is_ours(api!(RedisModule_ModuleTypeGetType)(key)) {
                    self.sizes.push(value::counted_size(api!(RedisModule_ModuleTypeGetValue)(key)));
                } else {
                    names.push(api!(RedisModule_CreateStringFromString)(null_mut(), name));
                }
            });
            if !more || self.sizes.len() + names.len() >= wanted {
                self.scan = None;
            }
        }
        for name in names {
            // SAFETY: the context is live, the arguments match the format, and the reply and name are ours to free.
            unsafe {
                let (ctx, usage) = (server.without_client().ctx, c"USAGE".as_ptr());
                let reply = api!(RedisModule_Call)(ctx, c"MEMORY".as_ptr(), c"cs".as_ptr(), usage, name);
                if !reply.is_null() {
                    // A reply that is no integer gives a negative number.
                    self.sizes.extend(u64::try_from(api!(RedisModule_CallReplyInteger)(reply)));
                    api!(RedisModule_FreeCallReply)(reply);
                }
                api!(RedisModule_FreeString)(null_mut(), name);
            }
        }
    }
}
