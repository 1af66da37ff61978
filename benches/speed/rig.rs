//! The servers under test, and requests as raw bytes so that the client is never the limit.

use std::io::{Read, Write};
use std::ops::Range;
use std::os::unix::net::UnixStream;

use crate::support::client::{Client, Family};
use crate::support::server::Server;

pub struct Rig {
    pub server: Server,
    pub client: Client,
    pub is_peer: bool,
}

pub fn peer() -> Option<std::path::PathBuf> {
    let path = std::env::var("PEER").ok().filter(|path| !path.is_empty())?;
    Some(std::fs::canonicalize(path).expect("PEER should be the path of redisbloom.so"))
}

/// All servers run on one CPU, so that they meet the same neighbours and caches.
fn pinned(config: &str, load_arguments: &str) -> Server {
    Server::new(&format!("{config}\nserver_cpulist 0"), load_arguments)
}

impl Rig {
    pub fn ours(config: &str, load_arguments: &str) -> Self {
        let server = pinned(config, load_arguments).started();
        Self { client: server.client(), server, is_peer: false }
    }

    /// Bloomline, then RedisBloom if there is one.
    pub fn all(config: &str, load_arguments: &str) -> Vec<Self> {
        let peer = peer().map(|module| {
            let mut server = pinned(config, "");
            server.module = module;
            server.launch();
            Self { client: server.client(), server, is_peer: true }
        });
        std::iter::once(Self::ours(config, load_arguments)).chain(peer).collect()
    }

    pub fn with_family(mut self, family: Family) -> Self {
        (self.server.family, self.client.family) = (family, family);
        self
    }

    /// Like [`Self::all`], for the commands of one family.
    pub fn all_for(family: Family, load_arguments: &str) -> Vec<Self> {
        Self::all("", load_arguments).into_iter().map(|rig| rig.with_family(family)).collect()
    }

    /// These differ only where the kernel gives huge pages.
    pub fn with_and_without_huge_pages() -> [Self; 2] {
        ["", "HUGE_PAGES no"].map(|load_arguments| Self::ours("", load_arguments))
    }

    /// Does `work` while a BGSAVE of at least three seconds runs, and waits for that to end.
    pub fn beside_a_save<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        self.client.run("CONFIG SET rdb-key-save-delay 3000000; BGSAVE");
        let result = work(self);
        while self.client.stat::<u8>("rdb_bgsave_in_progress") == 1 {
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        result
    }

    pub fn link(&self) -> UnixStream {
        UnixStream::connect(self.server.path("socket")).unwrap()
    }

    fn cpu_nanoseconds(&mut self) -> f64 {
        let info: redis::InfoDict = self.client.get("INFO cpu");
        ["used_cpu_sys", "used_cpu_user"].map(|field| info.get::<f64>(field).unwrap() * 1e9).iter().sum()
    }

    /// Pipelines the requests, and returns the CPU nanoseconds that the server spent on them.
    pub fn pump(&mut self, requests: &[u8]) -> f64 {
        const END: &[u8] = b"$8\r\nfinished\r\n";
        let (link, mut buffer, mut tail) = (self.link(), vec![0; 1 << 20], Vec::new());
        self.client.run("CONFIG RESETSTAT");
        let start = self.cpu_nanoseconds();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                (&link).write_all(requests).and_then(|()| (&link).write_all(b"ECHO finished\r\n")).unwrap()
            });
            while !tail.ends_with(END) {
                let len = (&link).read(&mut buffer).unwrap();
                assert!(len > 0, "the server hung up");
                tail.extend(&buffer[len.saturating_sub(END.len())..len]);
            }
        });
        let spent = self.cpu_nanoseconds() - start;
        assert_eq!(self.client.stat::<u64>("total_error_replies"), 0);
        spent
    }
}

/// A number as `width` decimal digits.
pub fn item(number: u64, width: usize) -> String {
    format!("{number:0width$}")
}

/// The numbers as items, `batch` at a time.
pub fn batches(numbers: Range<u64>, width: usize, batch: usize) -> impl Iterator<Item = Vec<String>> {
    let end = numbers.end;
    numbers
        .step_by(batch)
        .map(move |first| (first..end).take(batch).map(|number| item(number, width)).collect())
}

pub fn request<W: AsRef<[u8]>>(out: &mut Vec<u8>, words: impl IntoIterator<Item = W>) {
    let mut command = redis::Cmd::new();
    words.into_iter().for_each(|word| _ = command.arg(word.as_ref()));
    command.write_packed_command(out);
}

/// `head` with `batch` items at a time: as arguments, or as one string after LINES or WIDTH.
pub fn requests(head: &str, numbers: Range<u64>, width: usize, batch: usize) -> Vec<u8> {
    let joiner = [("LINES", "\n"), ("WIDTH", "")].into_iter().find(|(word, _)| head.contains(word));
    let mut out = Vec::new();
    for mut items in batches(numbers, width, batch) {
        if let Some((_, joiner)) = joiner {
            items = vec![items.join(joiner)];
        }
        request(&mut out, head.split(' ').chain(items.iter().map(String::as_str)));
    }
    out
}

pub fn percentile(mut samples: Vec<f64>, part: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() as f64 * part) as usize]
}

/// Measures each rig in turn, `rounds` times, and returns the round whose ratio is the median. A
/// shared machine's speed drifts, so figures from different rounds do not compare.
pub fn median_round(
    rigs: &mut [Rig],
    rounds: u64,
    mut measure: impl FnMut(&mut Rig, u64) -> f64,
) -> Vec<f64> {
    let mut rounds: Vec<Vec<_>> =
        (0..rounds).map(|round| rigs.iter_mut().map(|rig| measure(rig, round)).collect()).collect();
    let ratio = |figures: &[f64]| figures[0] / figures.get(1).unwrap_or(&1.0);
    rounds.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
    rounds.swap_remove(rounds.len() / 2)
}
