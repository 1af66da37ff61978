//! Creating, saving, loading and merging.

use std::iter::{once, repeat_n};
use std::ops::Range;
use std::time::{Duration, Instant, UNIX_EPOCH};

use crate::report::Table;
use crate::rig::{Rig, item, median_round, request};

fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

/// Saving is timed by the CPU that it takes, because the disk's speed is the same for both.
fn save_and_load(table: &mut Table, rigs: &mut [Rig], rounds: u64) {
    table.row("SAVE, CPU ms", &median_round(rigs, rounds, |rig, _| rig.pump(b"SAVE\r\n") / 1e6));
    let restart = |rig: &mut Rig, _| {
        rig.server.kill();
        let spent = milliseconds(|| rig.server.launch());
        rig.client = rig.server.client();
        spent
    };
    table.row("start and load, ms", &median_round(rigs, rounds, restart));
    let rewrite = |rig: &mut Rig, _| {
        let spent = |rig: &mut Rig| {
            rig.client.stat::<f64>("used_cpu_sys_children") + rig.client.stat::<f64>("used_cpu_user_children")
        };
        let before = spent(rig);
        rig.client.rewrite_aof();
        (spent(rig) - before) * 1e3
    };
    table.row("AOF rewrite, CPU ms", &median_round(rigs, rounds, rewrite));
}

const CONFIG: &str = "aof-use-rdb-preamble no";

pub fn small_filters() {
    const KEYS: u64 = 1_000_000;
    let (mut table, mut rigs) = (Table::new("A million small filters", "RedisBloom"), Rig::all(CONFIG, ""));
    for command in ["BF.RESERVE @ 0.01 100", "BF.ADD @ item-of-@"] {
        let mut payload = Vec::new();
        (0..KEYS)
            .for_each(|key| request(&mut payload, command.replace('@', &format!("key:{key}")).split(' ')));
        let figures = median_round(&mut rigs, 3, |rig, _| {
            rig.client.run("FLUSHALL SYNC");
            rig.pump(&payload) / KEYS as f64
        });
        table.row(&format!("created by {}, ns a key", command.split(' ').next().unwrap()), &figures);
    }
    table.row(
        "memory, bytes a key",
        &median_round(&mut rigs, 1, |rig, _| rig.client.stat::<f64>("used_memory") / KEYS as f64),
    );
    save_and_load(&mut table, &mut rigs, 3);
}

fn bulk_fill(rig: &mut Rig, key: &str, numbers: std::ops::Range<u32>) {
    for first in numbers.step_by(1_000_000) {
        let data: Vec<u8> = (first..first + 1_000_000).flat_map(u32::to_le_bytes).collect();
        rig.client.with::<()>("BF.BULKADD", (key, "COUNT", "WIDTH", 4, data));
    }
}

pub fn large_filter() {
    let (mut table, mut rigs) = (Table::new("A full filter of 1 GB", "RedisBloom"), Rig::all(CONFIG, ""));
    for rig in &mut rigs {
        rig.client.run("BF.RESERVE f 1e-9 180000000");
        if !rig.is_peer {
            bulk_fill(rig, "f", 0..180_000_000);
            continue;
        }
        // Adding that many items would take it a quarter of an hour. A full filter is random bits.
        for (cursor, mut data) in rig.client.scan_dump("f").into_iter().skip(1) {
            fastrand::fill(&mut data);
            rig.client.load_chunks("f", &[(cursor, data)]);
        }
    }
    save_and_load(&mut table, &mut rigs, 3);
    let dump = |rig: &mut Rig, _| {
        let mut cursor = 0;
        milliseconds(|| {
            while let (next @ 1.., _) = rig.client.with::<(u64, redis::Value)>("BF.SCANDUMP f", cursor) {
                cursor = next;
            }
        })
    };
    table.row("BF.SCANDUMP, ms", &median_round(&mut rigs, 3, dump));
}

/// BITOP OR is the server's own way to go through as many bytes.
pub fn merge() {
    let mut table = Table::new("The union of two filters of 140 MB: ms", "BITOP OR");
    let mut rigs = [Rig::ours("", ""), Rig { is_peer: true, ..Rig::ours("", "") }];
    rigs[0].client.run("BF.RESERVE a 0.01 100000000 SEED 1; COPY a b");
    bulk_fill(&mut rigs[0], "a", 0..30_000_000);
    bulk_fill(&mut rigs[0], "b", 20_000_000..50_000_000);
    let bytes = vec![1u8; rigs[0].client.info("a", "SIZE")];
    rigs[1].client.with::<()>("MSET", ("a", &bytes, "b", &bytes));
    for (name, before) in [("into a new key", "DEL c"), ("into one of them", "COPY a c REPLACE")] {
        let figures = median_round(&mut rigs, 5, |rig, _| {
            rig.client.run(before);
            let sources = if before == "DEL c" { "a b" } else { "c b" };
            let command = format!("{} c {sources}", if rig.is_peer { "BITOP OR" } else { "BF.MERGE" });
            milliseconds(|| rig.client.run(&command))
        });
        table.row(name, &figures);
    }
}

/// The cost of a key should not grow with their number.
pub fn ten_million_filters() {
    const STEP: u64 = 1_000_000;
    let (mut table, mut rigs) =
        (Table::new("Up to ten million small filters", "RedisBloom"), Rig::all(CONFIG, ""));
    for step in 0..10 {
        let mut payload = Vec::new();
        (step * STEP..(step + 1) * STEP)
            .for_each(|key| request(&mut payload, ["BF.ADD", &item(key, 12), "x"]));
        let time = median_round(&mut rigs, 1, |rig, _| rig.pump(&payload) / STEP as f64);
        table.row(&format!("million {}, ns a key", step + 1), &time);
        let memory = |rig: &mut Rig, _| rig.client.stat::<f64>("used_memory") / ((step + 1) * STEP) as f64;
        table.row(&format!("million {}, bytes a key", step + 1), &median_round(&mut rigs, 1, memory));
    }
}

/// A window of 200 ids for each user, beside an exact set. Each flow is nine steps of a quarter window.
pub fn small_windows() {
    const USERS: u64 = 10_000;
    let mut table = Table::new("Windows of 200 items: bytes a key", "SET");
    let bytes_a_key = |reserve: bool, add: &str, steps: &mut dyn Iterator<Item = Range<u64>>| {
        let mut rig = Rig::ours(CONFIG, "");
        let before = rig.client.stat::<f64>("used_memory");
        for (step, ids) in steps.enumerate() {
            std::thread::sleep(Duration::from_millis(
                1000 - UNIX_EPOCH.elapsed().unwrap().subsec_millis() as u64,
            ));
            let mut payload = Vec::new();
            for user in (0..USERS).map(|user| format!("user:{user}")).filter(|_| !ids.is_empty()) {
                if reserve && step == 0 {
                    request(&mut payload, ["BF.RESERVE", &user, "0.01", "200", "WINDOW", "4"]);
                }
                let ids = ids.clone().map(|id| (id + 1_000_000_000).to_string());
                request(&mut payload, [add.into(), user].into_iter().chain(ids));
            }
            rig.pump(&payload);
        }
        (rig.client.stat::<f64>("used_memory") - before) / USERS as f64
    };
    let set = bytes_a_key(false, "SADD", &mut once(0..200));
    let flows: [(_, &mut dyn Iterator<Item = _>); 4] = [
        ("at once", &mut once(0..200)),
        ("spread over the window", &mut (0..9).map(|step| step * 50..(step + 1) * 50)),
        ("renewed again and again", &mut repeat_n(0..200, 9)),
        ("idle for longer than the window", &mut once(0..200).chain(repeat_n(0..0, 9))),
    ];
    for (name, steps) in flows {
        table.row(name, &[bytes_a_key(true, "BF.MADD", steps), set]);
    }
}
