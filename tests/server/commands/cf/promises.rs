//! The rate and the size of a native filter.

use std::ops::Range;

use super::prelude::*;

const DEFAULT_RATE: f64 = 2.0 / 255.0;

/// Checks that `f` has all these members, and keeps its rate on numbers that were never added.
#[track_caller]
fn assert_keeps(client: &mut Client, members: Range<u32>, rate: f64) {
    assert_eq!(bulk(client, "CF.BULKEXISTS f", members.clone()), members.len());
    let probes = if rate < 0.001 { 1_000_000 } else { 100_000 };
    let wrong = bulk(client, "CF.BULKEXISTS f", u32::MAX - probes..u32::MAX);
    assert!(wrong <= allowed(rate, probes as usize), "{wrong} of {probes}, with {members:?}");
}

fn size(client: &mut Client) -> usize {
    client.info("f", "SIZE")
}

#[test]
fn an_item_added_200_000_times_takes_a_few_bytes_and_blocks_nothing() {
    let (_server, mut client) = start();
    client.run("CF.INSERT f SEED 1 ITEMS x");
    let before = size(&mut client);
    assert_eq!(client.with::<u32>("CF.BULKADD f COUNT WIDTH 1", "x".repeat(199_999)), 199_999);
    assert!(size(&mut client) <= before + 128);
    client.run("DEBUG RELOAD");
    assert_eq!((client.get("CF.COUNT f x"), client.info("f", "ITEMS")), (200_000, 200_000));
    assert_eq!(bulk(&mut client, "CF.BULKADD f", 0..1000), 1000);
    assert_eq!(client.info::<u8>("f", "FILTERS"), 1);

    assert_eq!(client.with::<u32>("CF.BULKDEL f COUNT WIDTH 1", "x".repeat(199_999)), 199_999);
    assert!(client.get::<bool>("CF.EXISTS f x") && client.get::<bool>("CF.DEL f x"));
    assert_keeps(&mut client, 0..1000, DEFAULT_RATE);
}

#[test]
fn a_default_filter_with_100_items_takes_at_most_500_bytes() {
    let (_server, mut client) = start();
    for seed in 0..20 {
        client.run(&format!("DEL f; CF.INSERT f SEED {seed} ITEMS x"));
        client.add("f", &items("x", 1..100));
        let size = size(&mut client);
        assert!(size <= 500, "{size} bytes with seed {seed}");
    }
}

#[test]
fn a_full_filter_keeps_its_rate_in_few_bits() {
    let (_server, mut client) = start();
    for (option, rate, most) in
        [("ERROR 0.01", 0.01, 11.5), ("", DEFAULT_RATE, 12.0), ("ERROR 1e-4", 1e-4, 19.0)]
    {
        client.run(&format!("DEL f; CF.RESERVE f 1000000 SEED 1 {option}"));
        bulk(&mut client, "CF.BULKADD f", 0..1_000_000);
        let bits = size(&mut client) as f64 * 8.0 / 1e6;
        assert!(bits <= most, "{bits} bits an item at {rate}");
        assert_keeps(&mut client, 0..1_000_000, rate);
    }
}

#[test]
fn a_filter_that_grows_from_100_items_to_3_million_keeps_its_rate_and_ends_at_17_bits() {
    let (_server, mut client) = start();
    client.run("CF.RESERVE f 100 ERROR 0.01 SEED 1");
    // Among these are the sizes at which a layer is just full.
    for step in [0, 1, 100, 1700, 27_300, 436_900, 3_000_000].windows(2) {
        bulk(&mut client, "CF.BULKADD f", step[0]..step[1]);
        assert_keeps(&mut client, 0..step[1], 0.01);
        assert!(client.info::<f64>("f", "CURRENTERROR") <= 0.01);
    }
    let bits = size(&mut client) as f64 * 8.0 / 3e6;
    assert!(bits <= 17.0, "{bits} bits an item");
}

#[test]
fn memory_follows_the_items_down_with_no_call_needed() {
    let (_server, mut client) = start();
    for capacity in [400_000, 100] {
        client.run(&format!("DEL f; CF.RESERVE f {capacity} SEED 1"));
        bulk(&mut client, "CF.BULKADD f", 0..400_000);
        let full = size(&mut client);
        for (deleted, percent) in [(0..200_000, 75), (200_000..396_000, 10)] {
            assert_eq!(bulk(&mut client, "CF.BULKDEL f", deleted.clone()), deleted.len());
            let size = size(&mut client);
            assert!(size <= full * percent / 100, "{size} of {full} bytes after {deleted:?}");
            assert_eq!(client.stat::<usize>("bf_bytes"), size);
            assert_keeps(&mut client, deleted.end..400_000, DEFAULT_RATE);
        }
        client.run("CF.COMPACT f");
        assert_keeps(&mut client, 396_000..400_000, DEFAULT_RATE);
        assert_eq!(bulk(&mut client, "CF.BULKDEL f", 396_000..400_000), 4000);
        assert_eq!((client.info("f", "ITEMS"), bulk(&mut client, "CF.BULKEXISTS f", 0..400_000)), (0, 0));
    }
}

#[test]
fn churn_keeps_the_rate_the_size_and_the_number_of_layers() {
    const LIVE: u32 = 20_000;
    const STEP: u32 = 5000;
    let (_server, mut client) = start();
    for (capacity, rate) in [(LIVE, 0.01), (100, 0.01), (100, 0.2)] {
        client.run(&format!("DEL f; CF.RESERVE f {capacity} ERROR {rate} SEED 1"));
        bulk(&mut client, "CF.BULKADD f", 0..LIVE);
        let (before, layers) = (size(&mut client), client.info::<u8>("f", "FILTERS"));
        for round in 1..=rounds(60, 6000) as u32 {
            let oldest = round * STEP;
            assert_eq!(bulk(&mut client, "CF.BULKDEL f", oldest - STEP..oldest), STEP as usize);
            bulk(&mut client, "CF.BULKADD f", oldest + LIVE - STEP..oldest + LIVE);
            if round % 20 == 0 {
                assert_keeps(&mut client, oldest..oldest + LIVE, rate);
                assert!(size(&mut client) <= before * 13 / 10 && client.info::<u8>("f", "FILTERS") <= layers);
            }
        }
    }
}
