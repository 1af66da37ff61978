//! Filters that hold each item once.

use super::prelude::*;
use crate::topology::{assert_same, follow};

#[test]
fn every_add_leaves_out_what_is_present_and_a_stranger_deletes_nothing() {
    let (_server, mut client) = start();
    client.run("CF.RESERVE f 4 DISTINCT");
    assert_eq!((client.info("f", "DISTINCT"), client.info("f", "ERROR")), (1, 1e-12));
    assert_eq!(["CF.ADD f a", "CF.ADD f a", "CF.ADDNX f a"].map(|line| client.get::<i8>(line)), [1, 0, 0]);
    assert_eq!(client.get::<[i8; 3]>("CF.INSERT f ITEMS a b b"), [0, 1, 0]);
    assert_eq!(client.get::<u8>("CF.BULKADD f COUNT WIDTH 1 abccdefgga"), 5);
    assert_eq!([0, 1].map(|_| bulk(&mut client, "CF.BULKADD f", 0..50_000)), [50_000, 0]);
    assert_eq!([0, 1].map(|_| bulk(&mut client, "CF.BULKDEL f", 0..90_000)), [50_000, 0]);
    assert_eq!(client.get::<[i8; 3]>("CF.MDEL f a a z"), [1, 0, 0]);
    assert_eq!(client.info::<u64>("f", "ITEMS"), 6);
    assert_eq!(
        client.get::<[i8; 6]>("CF.INSERT full CAPACITY 4 EXPANSION 0 DISTINCT ITEMS a b c d a e"),
        [1, 1, 1, 1, 0, -1]
    );
}

#[test]
fn what_cannot_be_distinct_is_refused() {
    let (_server, mut client) = start();
    client.run("CF.ADD counting a; CF.RESERVE f 100 ERROR 1e-9 DISTINCT");
    assert_eq!(client.info::<u8>("counting", "DISTINCT"), 0);
    assert_contains(client.error("CF.INSERT counting DISTINCT ITEMS a"), "counts repeats");
    for line in ["CF.RESERVE g 100 DISTINCT ERROR 1e-8", "CF.PLAN 100 ERROR 1e-8 DISTINCT"] {
        assert_contains(client.error(line), "at most 1e-9");
    }
    assert_contains(
        start_with("", REDISBLOOM).1.error("CF.RESERVE f 100 DISTINCT"),
        "DISTINCT needs the native format",
    );
}

#[test]
fn the_flag_survives_every_way_of_storing_and_copying() {
    let (mut primary, replica) = (node(PLAIN_AOF, ""), node("", ""));
    let mut client = primary.client();
    follow(&replica, &primary);
    client.run("CF.RESERVE reserved 9 DISTINCT; CF.ADD reserved a; CF.INSERT inserted DISTINCT ITEMS a a b");
    client.run("CF.BULKADD bulk DISTINCT WIDTH 1 aab; CF.BULKADD bulk WIDTH 1 bcc; COPY bulk copied");
    client.run("COPY bulk cleared; CF.CLEAR cleared; CF.ADD cleared a");
    let (payload, chunks) = (client.get::<Vec<u8>>("DUMP bulk"), client.scan_dump("bulk"));
    client.with::<()>("RESTORE restored 0", payload);
    client.load_chunks("loaded", &chunks);
    assert_same(&replica, &primary);
    for step in 0..3 {
        match step {
            0 => {}
            1 => client.rewrite_aof(),
            _ => client.run("DEBUG RELOAD"),
        }
        client = primary.restart();
        for key in client.get::<Vec<String>>("KEYS *") {
            assert_eq!(
                (client.info(&key, "DISTINCT"), client.get(&format!("CF.ADD {key} a"))),
                (1, 0),
                "{key}"
            );
        }
    }
}

#[test]
fn an_item_takes_under_6_8_bytes_reserved_and_7_5_grown() {
    let (_server, mut client) = start();
    client.run("CF.RESERVE reserved 2000000 DISTINCT; CF.RESERVE grown 1024 DISTINCT");
    bulk(&mut client, "CF.BULKADD reserved", 0..2_000_000);
    assert!(client.info::<u64>("reserved", "SIZE") < 13_600_000);
    for items in (1..=8).map(|step| step * 500_000) {
        bulk(&mut client, "CF.BULKADD grown", items - 500_000..items);
        let bytes = client.info::<f64>("grown", "SIZE") / f64::from(items);
        assert!(bytes < 7.5, "{items}: {bytes}");
    }
}
