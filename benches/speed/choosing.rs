//! The kinds of filter beside an exact set.

use crate::rig::{Rig, percentile, requests};

const ITEMS: u64 = 4_000_000;
const ROUND: u64 = 100_000;

pub fn kinds() {
    println!(
        "\n| {ITEMS} items of 16 bytes | Bytes an item | Add x1000, ns | Ask x1000, ns | Ask, ns |\n|---|---:|---:|---:|---:|"
    );
    for (name, create, add, ask_many, ask) in [
        ("BF", "BF.RESERVE f 0.01 4000000", "BF.MADD f", "BF.MEXISTS f", "BF.EXISTS f"),
        ("Window", "BF.RESERVE f 0.01 4000000 WINDOW 86400", "BF.MADD f", "BF.MEXISTS f", "BF.EXISTS f"),
        ("CF", "CF.RESERVE f 4000000 ERROR 0.01", "CF.INSERT f ITEMS", "CF.MEXISTS f", "CF.EXISTS f"),
        ("Distinct", "CF.RESERVE f 4000000 DISTINCT", "CF.INSERT f ITEMS", "CF.MEXISTS f", "CF.EXISTS f"),
        ("SET", "PING", "SADD f", "SMISMEMBER f", "SISMEMBER f"),
    ] {
        let mut rig = Rig::ours("", "");
        rig.client.run(create);
        let mut time = |head, rounds: u64, batch| {
            let round = |round: u64| {
                rig.pump(&requests(head, round * ROUND..(round + 1) * ROUND, 16, batch)) / ROUND as f64
            };
            percentile((0..rounds).map(round).collect(), 0.5)
        };
        let (add, ask_many, ask) =
            (time(add, ITEMS / ROUND, 1000), time(ask_many, 11, 1000), time(ask, 11, 1));
        let bytes = rig.client.get::<f64>("MEMORY USAGE f SAMPLES 0") / ITEMS as f64;
        println!("| {name} | {bytes:.1} | {add:.0} | {ask_many:.0} | {ask:.0} |");
    }
}
