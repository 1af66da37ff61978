//! False positives and size, with the same items in each module.

use std::collections::HashMap;

use crate::report::Table;
use crate::rig::{self, Rig};
use crate::support::client::Family;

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

/// The same for CF.RESERVE. RedisBloom ignores ERROR, and needs an expansion to get past 32 layers.
const CUCKOO_CASES: [(&str, u64, u64); 8] = [
    ("1000000", 1_000_000, 1),
    ("1000000 ERROR 0.01", 1_000_000, 1),
    ("1000000 ERROR 0.0001", 1_000_000, 1),
    ("1000000", 1_200_000, 1),
    ("1024", 100, 100),
    ("1024", 20_000, 10),
    ("1024 EXPANSION 2", 1_000_000, 1),
    ("100 ERROR 0.01 EXPANSION 2", 3_000_000, 1),
];

/// The false positives as a multiple of `rate`, and the bits an item.
fn measure(rig: &mut Rig, (reserve, added, filters): (&str, u64, u64), rate: f64) -> [f64; 2] {
    let (family, strangers) = (rig.client.family, (10_000.0 / rate).min(2e7) as u64 / filters);
    let (client, mut wrong) = (&mut rig.client, 0);
    let batches = |numbers| rig::batches(numbers, 16, 10_000);
    for first in (0..filters).map(|filter| filter * (added + strangers)) {
        let end = first + added;
        client.run(&format!("DEL f; {family}.RESERVE f {reserve}"));
        batches(first..end).for_each(|items| _ = client.add("f", &items));
        batches(first..end).for_each(|items| assert_eq!(client.present("f", &items), items.len()));
        wrong += batches(end..end + strangers).map(|items| client.present("f", &items)).sum::<usize>();
    }
    // RedisBloom's CF.INFO has no selectors.
    let size = client.get::<HashMap<String, Option<f64>>>(&format!("{family}.INFO f"))["Size"].unwrap();
    [wrong as f64 / (rate * (strangers * filters) as f64), size * 8.0 / added as f64]
}

/// Prints two tables. `rate` gives the unit of the first, from the arguments of RESERVE.
fn report(family: Family, cases: [(&str, u64, u64); 8], titles: [&str; 2], rate: fn(&str) -> f64) {
    let mut rigs = Rig::all_for(family, "");
    let results =
        cases.map(|case| rigs.iter_mut().map(|rig| measure(rig, case, rate(case.0))).collect::<Vec<_>>());
    for (column, title) in titles.iter().enumerate() {
        let mut table = Table::new(title, "RedisBloom");
        for ((reserve, added, _), result) in cases.iter().zip(&results) {
            let figures: Vec<_> = result.iter().map(|figures| figures[column]).collect();
            table.row(&format!("{reserve}, {added} items"), &figures);
        }
    }
}

pub fn error_and_size() {
    let titles = ["False positives: times the requested rate", "Bits an item"];
    report(Family::Bf, CASES, titles, |reserve| reserve.split(' ').next().unwrap().parse().unwrap());
}

pub fn cuckoo_error_and_size() {
    report(Family::Cf, CUCKOO_CASES, ["CF: false positives in 1,000 lookups", "CF: bits an item"], |_| 0.001);
}
