//! Corners of the table that `CF` filters and windows share. `PEER` may also be an earlier release.

use std::ops::Range;
use std::time::Instant;

use crate::report::Table;
use crate::rig::Rig;

/// Server CPU time an item, for bulk calls with these numbers as items.
fn bulk(rig: &mut Rig, head: &str, numbers: Range<u64>) -> f64 {
    let mut requests = Vec::new();
    for first in numbers.clone().step_by(10_000) {
        let data: Vec<u8> = (first..numbers.end).take(10_000).flat_map(u64::to_le_bytes).collect();
        let words = head.split(' ').chain(["COUNT", "WIDTH", "8"]).map(str::as_bytes);
        crate::rig::request(&mut requests, words.chain([&data[..]]));
    }
    rig.pump(&requests) / (numbers.end - numbers.start) as f64
}

fn milliseconds(rig: &mut Rig, line: &str) -> f64 {
    let start = Instant::now();
    rig.client.run(line);
    start.elapsed().as_secs_f64() * 1e3
}

pub fn corners() {
    let mut rigs = Rig::all("", "");
    rigs.retain_mut(|rig| rig.client.reply("CF.PLAN", 100).extract_error().is_ok());
    let mut table = Table::new("The table's corners", "Peer");
    let mut row = |name: &str, measure: &dyn Fn(&mut Rig) -> f64| {
        table.row(name, &rigs.iter_mut().map(measure).collect::<Vec<_>>());
    };
    for copy in 1..=4 {
        row(&format!("Copy {copy} of 5 million items, ns an item"), &|rig| {
            bulk(rig, "CF.BULKADD copies CAPACITY 5000000", 0..5_000_000)
        });
        row("  MB after it", &|rig| rig.client.get::<(f64,)>("CF.INFO copies SIZE").0 / 1e6);
    }
    let window = "BF.BULKADD window CAPACITY 16000000 WINDOW 99999";
    row("Filling a window of 16 million, ns an item", &|rig| bulk(rig, window, 0..16_000_000));
    row("Filling a filter of 8 million at 1e-12, ns an item", &|rig| {
        bulk(rig, "CF.BULKADD tight CAPACITY 8000000 ERROR 1e-12", 0..8_000_000)
    });
    let large = "CAPACITY 50000000 SEED 1";
    row("Filling a window of 50 million, ns an item", &|rig| {
        bulk(rig, &format!("BF.BULKADD large {large} WINDOW 99999"), 0..50_000_000)
    });
    row("  Merging one item into it, ms", &|rig| {
        milliseconds(rig, &format!("BF.INSERT one {large} WINDOW 99999 ITEMS new; BF.MERGE large one"))
    });
    row("  COPY, ms", &|rig| milliseconds(rig, "COPY large large-copy"));
    row("Filling a filter of 50 million, ns an item", &|rig| {
        bulk(rig, &format!("CF.BULKADD cf {large}"), 0..50_000_000)
    });
    row("  COPY, ms", &|rig| milliseconds(rig, "COPY cf cf-copy"));
}
