//! Server CPU time of the `CMS`, `TOPK` and `TDIGEST` commands.

use crate::report::Table;
use crate::rig::{Rig, item, median_round, request};

const ROUNDS: u64 = 9;
const ITEMS: usize = 40_000;

/// The words of one item of a call.
type Words = fn(&mut fastrand::Rng) -> String;

/// Half of the stream is a few frequent items, and half is seen once.
const SKEWED: Words =
    |random| item(if random.bool() { 100_000 / random.u64(1..100_000) } else { random.u64(..1 << 50) }, 16);
const INCREMENT: Words = |random| format!("{} {}", SKEWED(random), random.u8(1..5));
const VALUE: Words = |random| format!("{:.3}", -random.f64().ln() * 100.0);
const QUANTILE: Words = |random| format!("{:.4}", random.f64());
const RANK: Words = |random| random.u32(..100_000).to_string();
const NOTHING: Words = |_| String::new();

/// `calls` times the commands in `heads`, each with `batch` items.
fn payload(heads: &str, words: Words, batch: usize, calls: usize, seed: u64) -> Vec<u8> {
    let (mut out, mut random) = (Vec::new(), fastrand::Rng::with_seed(seed));
    for head in std::iter::repeat_n(heads.split("; "), calls).flatten() {
        let line = (0..batch).fold(head.to_owned(), |line, _| line + " " + &words(&mut random));
        request(&mut out, line.split_whitespace());
    }
    out
}

/// `batched` commands are timed alone and with 1000 items. `whole` ones come with their number of calls.
fn measure(
    table: &mut Table,
    name: &str,
    create: &str,
    batched: &[(&str, Words)],
    whole: &[(&str, Words, usize)],
) {
    let (mut rigs, mut seed) = (Rig::all("", ""), 0);
    let filling = payload(batched[0].0, batched[0].1, 1000, 1000, u64::MAX);
    for rig in &mut rigs {
        rig.client.run(create);
        rig.pump(&filling);
        // RedisBloom has no COPY.
        let dump: Vec<u8> = rig.client.get("DUMP a");
        ["b", "c"].into_iter().for_each(|key| rig.client.with("RESTORE", (key, 0, &dump)));
    }
    std::thread::sleep(std::time::Duration::from_secs(1));
    let batched = batched
        .iter()
        .flat_map(|&(head, words)| [(head, words, 1, ITEMS), (head, words, 1000, 5 * ITEMS / 1000)]);
    for (head, words, batch, calls) in
        batched.chain(whole.iter().map(|&(head, words, calls)| (head, words, 1, calls)))
    {
        seed += ROUNDS;
        let figures = median_round(&mut rigs, ROUNDS, |rig, round| {
            rig.pump(&payload(head, words, batch, calls, seed + round)) / (batch * calls) as f64
        });
        table.row(&format!("{name}, {head}{}", if batch > 1 { " x1000" } else { "" }), &figures);
    }
}

pub fn all() {
    let mut table = Table::new("Other sketches: ns an item, or a call", "RedisBloom");
    for (name, width, merges) in [("56 KB", 2000, 200), ("280 MB", 10_000_000, 1)] {
        let batched = [("CMS.INCRBY a", INCREMENT), ("CMS.QUERY a", SKEWED)];
        let whole = [("CMS.MERGE c 2 a b", NOTHING, merges), ("CMS.INFO a", NOTHING, ITEMS)];
        measure(&mut table, name, &format!("CMS.INITBYDIM a {width} 7"), &batched, &whole);
    }
    for (name, sizes, lists) in [("k 10", "10 8 7", ITEMS), ("k 1000, 224 MB", "1000 4000000 7", 200)] {
        let batched = [
            ("TOPK.ADD a", SKEWED),
            ("TOPK.INCRBY a", INCREMENT),
            ("TOPK.QUERY a", SKEWED),
            ("TOPK.COUNT a", SKEWED),
        ];
        let whole = [("TOPK.LIST a WITHCOUNT", NOTHING, lists), ("TOPK.INFO a", NOTHING, ITEMS)];
        measure(&mut table, name, &format!("TOPK.RESERVE a {sizes} 0.9"), &batched, &whole);
    }
    for (compression, calls) in [(100, 10_000), (10_000, 100)] {
        let batched = [
            ("TDIGEST.ADD a", VALUE),
            ("TDIGEST.QUANTILE a", QUANTILE),
            ("TDIGEST.CDF a", VALUE),
            ("TDIGEST.RANK a", VALUE),
            ("TDIGEST.BYRANK a", RANK),
        ];
        let whole = [
            ("TDIGEST.ADD a; TDIGEST.CDF a", VALUE, calls),
            ("TDIGEST.MERGE c 2 a b OVERRIDE", NOTHING, calls),
            ("TDIGEST.TRIMMED_MEAN a 0.1 0.9", NOTHING, calls),
            ("TDIGEST.MAX a", NOTHING, ITEMS),
            ("TDIGEST.INFO a", NOTHING, ITEMS),
        ];
        measure(
            &mut table,
            &format!("c {compression}"),
            &format!("TDIGEST.CREATE a COMPRESSION {compression}"),
            &batched,
            &whole,
        );
    }
}
