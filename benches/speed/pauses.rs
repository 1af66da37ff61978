//! The pauses that one client sees.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::time::Instant;

use crate::report::Table;
use crate::rig::{Rig, median_round, percentile, requests};
use crate::support::client::Family;
use crate::support::item_count;
use crate::support::server::wait_until;

/// The microseconds of each of `count` round trips.
fn round_trips(rig: &Rig, head: &str, first: u64, count: u64) -> Vec<f64> {
    let (mut link, mut reply) = (rig.link(), [0; 4]);
    let time = |number| {
        let request = requests(head, number..number + 1, 16, 1);
        let start = Instant::now();
        link.write_all(&request).and_then(|()| link.read_exact(&mut reply)).unwrap();
        assert_eq!(reply[0], b':');
        start.elapsed().as_secs_f64() * 1e6
    };
    (first..first + count).map(time).collect()
}

pub fn latency() {
    let (mut table, mut rigs) = (Table::new("Unpipelined calls: µs", "RedisBloom"), Rig::all("", ""));
    let payload = requests("BF.MADD f", 0..3_000_000, 16, 1000);
    for rig in &mut rigs {
        rig.pump(&payload);
    }
    for (name, head) in [("15 layers, BF.EXISTS", "BF.EXISTS f"), ("15 layers, BF.ADD", "BF.ADD f")] {
        // Short turns, because a round trip is mostly the scheduler's and its mood drifts.
        let mut samples = vec![Vec::new(); rigs.len()];
        for turn in 0..200 {
            for (rig, samples) in rigs.iter().zip(&mut samples) {
                samples.extend(round_trips(rig, head, 3_000_000 + turn * 500, 500));
            }
        }
        for (label, part) in [("p50", 0.5), ("p99.9", 0.999)] {
            let figures: Vec<_> = samples.iter().map(|samples| percentile(samples.clone(), part)).collect();
            table.row(&format!("{name}, {label}"), &figures);
        }
    }
    // The first layer is full at 20,000 items, and the second is for 655 million.
    let figures = median_round(&mut rigs, 9, |rig, _| {
        rig.client.run("BF.RESERVE g 1e-6 20000 EXPANSION 32768");
        rig.pump(&requests("BF.MADD g", 0..19_990, 16, 1000));
        let slowest = round_trips(rig, "BF.ADD g", 20_000, 50).into_iter().fold(0.0, f64::max);
        assert_eq!(rig.client.info::<u8>("g", "FILTERS"), 2);
        // Populating the layer would take a core from the other server's turn.
        rig.client.run("DEL g");
        slowest
    });
    table.row("the BF.ADD that adds a 2.7 GB layer", &figures);
}

fn wait_until_populated(rig: &mut Rig) {
    wait_until("the layers are populated", || rig.client.stat::<u64>("bf_bytes_to_populate") == 0);
}

/// Huge pages must not slow writes while a layer is being populated, nor later, nor beside a fork.
pub fn fresh_pages() {
    let mut table = Table::new("BF.ADD to a filter of 1 GB, with huge pages", "Without");
    let figures = Rig::with_and_without_huge_pages().map(|mut rig| {
        rig.client.run("BF.RESERVE f 0.01 750000000");
        let fresh = round_trips(&rig, "BF.ADD f", 0, 100_000);
        wait_until_populated(&mut rig);
        let populated = round_trips(&rig, "BF.ADD f", 100_000, 300_000);
        let forked = rig.beside_a_save(|rig| round_trips(rig, "BF.ADD f", 400_000, 50_000));
        let [fork, copied] =
            ["latest_fork_usec", "rdb_last_cow_size"].map(|name| rig.client.stat::<f64>(name));
        ([fresh, populated, forked], fork, copied / 1e6)
    });
    for (phase, name) in ["new", "populated", "during BGSAVE"].iter().enumerate() {
        for (label, part) in [("p50", 0.5), ("p99.9", 0.999)] {
            let row = figures.each_ref().map(|figures| percentile(figures.0[phase].clone(), part));
            table.row(&format!("{name}, {label} µs"), &row);
        }
    }
    table.row("the fork, µs", &figures.each_ref().map(|figures| figures.1));
    table.row("copied during BGSAVE, MB", &figures.each_ref().map(|figures| figures.2));
}

/// The longest round trip, in milliseconds, of a client that pings while another sends the payloads in turn.
fn longest_wait(rig: &mut Rig, payloads: &[Vec<u8>]) -> f64 {
    let (mut other, mut longest) = (rig.server.client(), 0.0);
    std::thread::scope(|scope| {
        let loader = scope.spawn(|| payloads.iter().for_each(|payload| _ = rig.pump(payload)));
        while !loader.is_finished() {
            let start = Instant::now();
            other.run("PING");
            longest = f64::max(longest, start.elapsed().as_secs_f64() * 1e3);
            std::thread::sleep(std::time::Duration::from_micros(200));
        }
    });
    longest
}

/// Another client's longest wait when items come right after a layer is made, and once it is populated.
pub fn stalls() {
    const ITEMS: u64 = 4_000_000;
    println!(
        "\n| Another client's longest wait, ms | New layer | Populated | Loading the new layer, s |\n|---|---:|---:|---:|"
    );
    let (large, grows) = ("BF.RESERVE f 0.01 3000000000", "BF.RESERVE f 0.01 100000 EXPANSION 20000");
    for (name, format, reserve, head, batch) in [
        ("4 GB, bulk calls of a million", "native", large, "BF.BULKADD f WIDTH 16", 1_000_000),
        ("4 GB, bulk calls of 10,000", "native", large, "BF.BULKADD f WIDTH 16", 10_000),
        ("4 GB, pipelined bulk calls of 10,000", "native", large, "BF.BULKADD f WIDTH 16", 10_000),
        ("4 GB, pipelined bulk calls of 100,000", "native", large, "BF.BULKADD f WIDTH 16", 100_000),
        ("4 GB, pipelined batches of 1000", "native", large, "BF.MADD f", 1000),
        ("4 GB, lookups of a million", "native", large, "BF.BULKEXISTS f WIDTH 16", 1_000_000),
        (
            "4 GB, made by the first call",
            "native",
            "PING",
            "BF.BULKADD f CAPACITY 3000000000 WIDTH 16",
            1_000_000,
        ),
        ("A growth step of 4 GB", "native", grows, "BF.BULKADD f WIDTH 16", 1_000_000),
        (
            "1.4 GB in RedisBloom's format",
            "redisbloom",
            "BF.RESERVE f 0.01 1000000000",
            "BF.BULKADD f WIDTH 16",
            1_000_000,
        ),
        ("CF of a billion", "native", "CF.RESERVE f 1000000000", "CF.BULKADD f WIDTH 16", 1_000_000),
        (
            "CF of 1 GB in RedisBloom's format",
            "redisbloom",
            "CF.RESERVE f 1000000000",
            "CF.BULKADD f WIDTH 16",
            1_000_000,
        ),
        (
            "4 GB, a million from a script",
            "native",
            large,
            "EVAL redis.call('BF.BULKADD','f','WIDTH',16,ARGV[1]) 0",
            1_000_000,
        ),
    ] {
        let mut rig = Rig::ours("", &format!("FORMAT {format}"));
        rig.client.run(reserve);
        let step = if name.contains("pipelined") { ITEMS } else { batch as u64 };
        let payloads = [0, ITEMS].map(|first| {
            let firsts = (first..first + ITEMS).step_by(step as usize);
            firsts.map(|first| requests(head, first..first + step, 16, batch)).collect::<Vec<_>>()
        });
        let start = Instant::now();
        let (fresh, seconds) = (longest_wait(&mut rig, &payloads[0]), start.elapsed().as_secs_f64());
        wait_until_populated(&mut rig);
        println!("| {name} | {fresh:.0} | {:.0} | {seconds:.1} |", longest_wait(&mut rig, &payloads[1]));
    }
}

/// The time of the largest BF.BULKADD that each filter takes.
pub fn longest_call() {
    println!("\n| The largest bulk call, of 16-byte items | Items | ms |\n|---|---:|---:|");
    for (format, reserve) in [
        ("native", "0.01 100"),
        ("native", "1e-9 50000000"),
        ("native", "0.01 1000 EXPANSION 1"),
        ("redisbloom", "0.01 100"),
        ("redisbloom", "1e-9 50000000"),
    ] {
        let mut rig = Rig::ours("", &format!("FORMAT {format}"));
        rig.client.run(&format!("BF.RESERVE f {reserve}"));
        let refusal = rig.client.error_with("BF.BULKADD f WIDTH 1", vec![0u8; 10_000_000]);
        let most: u64 = refusal.split([' ', ';']).find_map(|word| word.parse().ok()).unwrap();
        let spent = rig.pump(&requests("BF.BULKADD f WIDTH 16", 0..most, 16, most as usize));
        println!("| {format}, {reserve} | {most} | {:.0} |", spent / 1e6);
    }
}

/// Empties the slow log into `longest`, which has the most microseconds of each command.
fn read_slow_log(rig: &mut Rig, longest: &mut HashMap<String, u64>) {
    for entry in rig.client.get::<Vec<Vec<redis::Value>>>("SLOWLOG GET 1000000") {
        let micros: u64 = redis::from_redis_value_ref(&entry[2]).unwrap();
        let name: String = redis::from_redis_value_ref(&entry[3].as_sequence().unwrap()[0]).unwrap();
        let most = longest.entry(name).or_default();
        *most = micros.max(*most);
    }
    rig.client.run("SLOWLOG RESET");
}

/// The longest single calls while a default filter grows to `ITEMS` and shrinks to nothing. The slow log
/// goes by the clock, so it includes any time for which the server was not scheduled.
pub fn cuckoo_longest_calls() {
    const LEAST_MICROS: u64 = 20;
    let items = item_count(100_000_000);
    let config = format!("slowlog-log-slower-than {LEAST_MICROS}\nslowlog-max-len 1000000");
    let (mut rig, mut longest) = (Rig::ours(&config, "").with_family(Family::Cf), HashMap::new());
    for head in ["CF.ADD f", "CF.DEL f"] {
        for tenth in 0..10 {
            let end = items * (tenth + 1) / 10;
            for first in (items * tenth / 10..end).step_by(100_000) {
                rig.pump(&requests(head, first..end.min(first + 100_000), 16, 1));
                read_slow_log(&mut rig, &mut longest);
            }
            rig.client.scan_dump("f");
            // Compacting the filter itself could spare later deletions some work.
            rig.client.run("COPY f copy; CF.COMPACT copy; DEL copy");
            read_slow_log(&mut rig, &mut longest);
        }
    }
    assert_eq!(rig.client.info::<u64>("f", "ITEMS"), 0);
    println!("\n| The longest call, from no items to {items} and back | µs |\n|---|---:|");
    for name in ["CF.ADD", "CF.DEL", "CF.COMPACT", "CF.SCANDUMP"] {
        println!(
            "| {name} | {} |",
            longest.get(name).map_or(format!("under {LEAST_MICROS}"), u64::to_string)
        );
    }
}
