use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis::cluster::{ClusterClient, ClusterConnection};

use crate::prelude::*;
use crate::topology::{assert_same, cluster, id, node};

fn connect(nodes: &[Server]) -> ClusterConnection {
    let urls = nodes.iter().map(|node| format!("redis://127.0.0.1:{}", node.port));
    ClusterClient::builder(urls)
        .min_retry_wait(10)
        .max_retry_wait(200)
        .retries(100)
        .build()
        .unwrap()
        .get_connection()
        .unwrap()
}

fn ask<T: redis::FromRedisValue>(
    link: &mut ClusterConnection,
    command: &str,
    args: impl redis::ToRedisArgs,
) -> T {
    redis::cmd(command).arg(args).query(link).unwrap()
}

/// `{b}` is in slot 3300, which the first node starts with.
const SLOT: u16 = 3300;

/// Adds to several filters of one slot while `reshard` moves it, and checks that all arrived.
fn reshard_under_writes(nodes: &[Server], reshard: impl FnOnce()) {
    let (keys, stop, mut link) = (items("{b}", 0..8), AtomicBool::new(false), connect(nodes));
    let mut write = |round: usize| {
        for key in &keys {
            ask::<Vec<bool>>(&mut link, "BF.MADD", (key, items("x", round * 50..(round + 1) * 50)));
        }
    };
    write(0);
    let rounds = std::thread::scope(|scope| {
        let writer = scope.spawn(|| (1..).take_while(|_| !stop.load(Relaxed)).map(&mut write).count() + 1);
        let moved = std::panic::catch_unwind(std::panic::AssertUnwindSafe(reshard));
        stop.store(true, Relaxed);
        moved.unwrap();
        writer.join().unwrap()
    });
    for key in &keys {
        assert_eq!(nodes[1].client().present(key, &items("x", 0..rounds * 50)), rounds * 50);
    }
    assert_same(&nodes[4], &nodes[1]);
}

#[test]
fn a_cluster_routes_reshards_and_fails_over_without_losing_a_confirmed_item() {
    let mut nodes = cluster(6);
    let (mut link, keys, members) = (connect(&nodes), items("key", 0..30), items("x", 0..500));
    for key in &keys {
        ask::<Vec<bool>>(&mut link, "BF.MADD", (key, &members));
    }
    assert!(nodes[..3].iter().all(|node| node.client().get::<u8>("DBSIZE") > 0));
    ask::<()>(&mut link, "BF.INSERT", ("{a}one", "SEED", 1, "ITEMS", "x"));
    ask::<()>(&mut link, "BF.INSERT", ("{a}window", "WINDOW", 999, "ITEMS", "x"));
    ask::<()>(&mut link, "BF.MERGE", ("{a}all", "{a}one"));
    assert_contains(nodes[2].client().error("BF.MERGE {a}all {b}one"), "CROSSSLOT");

    reshard_under_writes(&nodes, || {
        let (mut source, mut target) = (nodes[0].client(), nodes[1].client());
        target.run(&format!("CLUSTER SETSLOT {SLOT} IMPORTING {}", id(&nodes[0])));
        source.run(&format!("CLUSTER SETSLOT {SLOT} MIGRATING {}", id(&nodes[1])));
        while let Some(key) = source.with::<Vec<String>>("CLUSTER GETKEYSINSLOT", (SLOT, 1)).pop() {
            source.with::<()>("MIGRATE 127.0.0.1", (nodes[1].port, key, 0, 60_000));
        }
        for node in [1, 0, 2] {
            nodes[node].client().run(&format!("CLUSTER SETSLOT {SLOT} NODE {}", id(&nodes[1])));
        }
    });

    let mut primary = nodes[2].client();
    primary.add("{a}confirmed", &members);
    assert_eq!(primary.get::<u8>("WAIT 1 60000"), 1);
    nodes[2].kill();
    nodes.remove(2);
    wait_until("the replica takes over", || {
        nodes[4].client().stat::<String>("role") == "master"
            && nodes
                .iter()
                .all(|node| node.client().get::<String>("CLUSTER INFO").contains("cluster_state:ok"))
    });
    let mut link = connect(&nodes);
    for key in keys.iter().map(String::as_str).chain(["{a}confirmed"]) {
        assert_eq!(ask::<Vec<bool>>(&mut link, "BF.MEXISTS", (key, &members)), [true; 500]);
    }
    assert!(
        ask::<bool>(&mut link, "BF.EXISTS", ("{a}all", "x"))
            && ask(&mut link, "BF.EXISTS", ("{a}window", "x"))
    );
}

#[test]
fn atomic_slot_migration_carries_filters_under_writes() {
    if !is_valkey() && !at_least(8, 4) {
        return;
    }
    let nodes = cluster(6);
    nodes[0]
        .client()
        .run("BF.INSERT {b}window WINDOW 999 ITEMS x; BF.INSERT {b}large CAPACITY 5000000 ITEMS x");
    if !is_valkey() {
        // Redis drops a key that the target refuses, so the limit on one filter must not apply.
        nodes[0].client().run("BF.INSERT {b}huge CAPACITY 50000000 ITEMS x");
        // Only the ballast has an expiry, so making room never evicts a filter.
        nodes[1].client().run(
            "CONFIG SET maxmemory 170mb maxmemory-policy volatile-lru; \
             SETRANGE {c}ballast 110000000 x; EXPIRE {c}ballast 9999",
        );
    }
    reshard_under_writes(&nodes, || {
        match is_valkey() {
            true => nodes[0]
                .client()
                .run(&format!("CLUSTER MIGRATESLOTS SLOTSRANGE {SLOT} {SLOT} NODE {}", id(&nodes[1]))),
            false => nodes[1].client().run(&format!("CLUSTER MIGRATION IMPORT {SLOT} {SLOT}")),
        }
        wait_until("the slot has moved", || {
            nodes[1].client().reply("BF.EXISTS {b}large", "x") == Value::Int(1)
        });
    });
    assert!(nodes[1].client().get::<bool>("BF.EXISTS {b}window x"));
    assert!(is_valkey() || nodes[1].client().get::<bool>("BF.EXISTS {b}huge x"));
}

#[test]
fn migrate_needs_proto_max_bulk_len_to_exceed_the_filter() {
    let (source, target) = (node("rdbcompression no", ""), node("proto-max-bulk-len 1mb", ""));
    let mut client = source.client();
    client.run("BF.RESERVE f 0.01 2000000; BF.ADD f x");
    let migrate = format!("MIGRATE 127.0.0.1 {} f 0 60000", target.port);
    assert_contains(client.error(&migrate), "ERR");
    assert!(client.get::<bool>("BF.EXISTS f x"));
    target.client().run("CONFIG SET proto-max-bulk-len 4mb");
    client.run(&migrate);
    assert!(target.client().get::<bool>("BF.EXISTS f x"));
}
