//! False positives and size, with the same items in each module.

use crate::report::Table;
use crate::rig::{self, Rig};

/// BF.RESERVE's arguments, the items added, and the number of such filters that share the lookups.
const CASES: [(&str, u64, u64); 8] = [
    ("0.01 1000000", 1_000_000, 1),
    ("0.0001 1000000", 1_000_000, 1),
    ("0.01 1000000 NONSCALING", 999_000, 1),
    ("0.01 100000", 700_000, 1),
    ("0.01 100", 3_000_000, 1),
    ("0.001 10", 10_000, 100),
    ("0.000001 100", 100, 100),
    ("0.01 1000 EXPANSION 1", 100_000, 4),
];

/// The false positives as a multiple of the requested rate, and the bits an item.
fn measure(rig: &mut Rig, (reserve, added, filters): (&str, u64, u64)) -> [f64; 2] {
    let rate: f64 = reserve.split(' ').next().unwrap().parse().unwrap();
    let strangers = (10_000.0 / rate).min(2e7) as u64 / filters;
    let (client, mut wrong) = (&mut rig.client, 0);
    let batches = |numbers| rig::batches(numbers, 16, 10_000);
    for first in (0..filters).map(|filter| filter * (added + strangers)) {
        let end = first + added;
        client.run(&format!("DEL f; BF.RESERVE f {reserve}"));
        batches(first..end).for_each(|items| _ = client.add("f", &items));
        batches(first..end).for_each(|items| assert_eq!(client.present("f", &items), items.len()));
        wrong += batches(end..end + strangers).map(|items| client.present("f", &items)).sum::<usize>();
    }
    let size: f64 = client.info("f", "SIZE");
    [wrong as f64 / (rate * (strangers * filters) as f64), size * 8.0 / added as f64]
}

pub fn error_and_size() {
    let mut rigs = Rig::all("", "");
    let results = CASES.map(|case| rigs.iter_mut().map(|rig| measure(rig, case)).collect::<Vec<_>>());
    for (column, title) in ["False positives: times the requested rate", "Bits an item"].iter().enumerate() {
        let mut table = Table::new(title, "RedisBloom");
        for ((reserve, added, _), result) in CASES.iter().zip(&results) {
            let figures: Vec<_> = result.iter().map(|figures| figures[column]).collect();
            table.row(&format!("{reserve}, {added} items"), &figures);
        }
    }
}
