//! `bloomline list`. A set is printed soon after its last shard has been met, so any number of them takes little memory.

mod entry;
mod print;
mod scan;

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use anyhow::{Result, ensure};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::entry::Entry;
use self::print::{Columns, Json, Printer, Prometheus};
use self::scan::Shard;
use crate::args::Listing;
use crate::interrupt;
use crate::report::counted;
use crate::server::{Link, reason};

/// So many sets are sorted and printed at a time.
const PAGE: usize = 5000;
/// SCAN can return a key twice. So many sets are remembered, to leave such repeats out.
const MOST_REMEMBERED: usize = 3_000_000;
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

struct Lister {
    printer: Box<dyn Printer>,
    only_problems: bool,
    nodes: usize,
    /// The sets that still lack shards, by name and number of shards.
    unfinished: BTreeMap<(Vec<u8>, u32), Entry>,
    finished: HashSet<u64>,
    page: Vec<Entry>,
    shown: u64,
    /// The first error in printing.
    printed: Result<()>,
}

impl Lister {
    fn meet(&mut self, node: usize, Shard { name, shards, index, facts }: Shard) {
        let (hash, id) = (xxh3_64_with_seed(name, shards.into()), (name.to_vec(), shards));
        if self.finished.contains(&hash) {
            return;
        }
        let mut entry = self.unfinished.remove(&id).unwrap_or_else(|| Entry::new(name, shards, self.nodes));
        entry.add(index, node, facts);
        if entry.seen.all() {
            self.finished.extend((self.finished.len() < MOST_REMEMBERED).then_some(hash));
            self.show(entry);
        } else {
            self.unfinished.insert(id, entry);
        }
    }

    fn show(&mut self, entry: Entry) {
        if !self.only_problems || entry.flaw().is_some() {
            self.shown += 1;
            self.page.push(entry);
        }
        if self.page.len() == PAGE {
            self.print_page();
        }
    }

    fn print_page(&mut self) {
        self.page.sort_by(|one, other| (&one.name, one.shards()).cmp(&(&other.name, other.shards())));
        if self.printed.is_ok() {
            self.printed = self.printer.page(&self.page);
        }
        self.page.clear();
    }
}

pub fn run(link: &Link, listing: &Listing) -> Result<()> {
    let (names, connections): (Vec<_>, Vec<_>) = link.each_primary().unzip();
    let printer: Box<dyn Printer> = match listing {
        Listing { json: true, .. } => {
            Box::new(Json { nodes: link.is_cluster().then(|| names.clone()), has_started: false })
        }
        Listing { prometheus: true, .. } => Box::new(Prometheus::default()),
        _ => Box::new(Columns { is_cluster: link.is_cluster(), has_started: false }),
    };
    let (unfinished, finished, page) = Default::default();
    let (only_problems, nodes) = (listing.problems, names.len());
    let mut lister =
        Lister { printer, only_problems, nodes, unfinished, finished, page, shown: 0, printed: Ok(()) };
    let (mut answered, mut failures) = (Vec::new(), Vec::new());
    for (node, (name, connection)) in names.iter().zip(connections).enumerate() {
        let outcome = connection.map_err(|error| reason(&error)).and_then(|mut connection| {
            connection.set_read_timeout(Some(REPLY_TIMEOUT))?;
            scan::scan(&mut connection, listing.pattern.as_deref(), |shard| lister.meet(node, shard))
        });
        interrupt::check()?;
        answered.push((&name[..], outcome.is_ok()));
        failures.extend(outcome.err().map(|error| format!("{name} did not answer ({error:#})")));
    }
    std::mem::take(&mut lister.unfinished).into_values().for_each(|entry| lister.show(entry));
    lister.print_page();
    lister.printed.and_then(|()| lister.printer.end(&answered))?;
    ensure!(
        failures.is_empty(),
        "sets may be missing, or incomplete only because {}",
        failures.join(", and ")
    );
    ensure!(!listing.problems || lister.shown == 0, "{} in need of care", counted(lister.shown, "set"));
    Ok(())
}
