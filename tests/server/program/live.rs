//! Rebuilds on a cluster, from a database whose writers never pause.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fastrand::Rng;
use redis::cluster::{ClusterClient, ClusterConnection};

use super::{User, finish, list};
use crate::prelude::*;
use crate::support::server::program;
use crate::topology::{cluster, id};

/// The name of each set, and the options that create it.
const SETS: [(&str, &str); 4] = [
    ("plain", "--error 1e-9"),
    ("window", "--error 1e-9 --window 9999"),
    ("counting", "--error 1e-9 --deletable"),
    ("distinct", "--distinct"),
];
const SHARDS: u32 = 5;
const IDS: usize = 40_000;

fn can_delete(set: &str) -> bool {
    matches!(set, "counting" | "distinct")
}

/// Changes a table of the database and the set of the same name, in either order, until it is told to stop.
fn write(set: &str, database: &Server, nodes: &[String], stop: &AtomicBool) {
    let (mut random, mut database) = (Rng::with_seed(set.len() as u64), database.client());
    let (client, mut cluster) = (
        ClusterClient::builder(nodes.to_vec())
            .retries(2)
            .max_retry_wait(20)
            .min_retry_wait(10)
            .build()
            .unwrap(),
        None,
    );
    while !stop.load(Relaxed) {
        // A few ids change so often that each rebuild meets several writes to them.
        let most = if random.bool() { 50 } else { IDS };
        let item = format!(":{}", random.usize(..most));
        let leaves = can_delete(set) && database.with::<bool>(&format!("SISMEMBER {set}"), &item);
        let key = format!("{set}:{}-of-{SHARDS}", crc32fast::hash(item.as_bytes()) % SHARDS);
        let command = if leaves {
            "CF.DEL"
        } else if can_delete(set) {
            "CF.ADD"
        } else {
            "BF.ADD"
        };
        let database_first = random.bool();
        for is_database in [database_first, !database_first] {
            if is_database {
                database.with::<()>(&format!("{} {set}", if leaves { "SREM" } else { "SADD" }), &item);
            } else {
                wait_until("the write is taken", || {
                    let send = |link: &mut ClusterConnection| {
                        redis::cmd(command).arg(&key).arg(&item).exec(link).is_ok()
                    };
                    // A new connection finds the new primaries.
                    cluster = cluster.take().or_else(|| client.get_connection().ok());
                    cluster.take_if(|link| !send(link));
                    cluster.is_some()
                });
            }
        }
    }
}

/// Moves the slot of `key`, with all its keys, to another of the `primaries`.
fn move_slot(primaries: &[&Server], key: &str) {
    let slot: u16 = primaries[0].client().with("CLUSTER KEYSLOT", key);
    let keys_in =
        |node: &Server| node.client().get::<Vec<String>>(&format!("CLUSTER GETKEYSINSLOT {slot} 99"));
    let from = primaries.iter().position(|node| !keys_in(node).is_empty()).unwrap();
    let (source, target) = (primaries[from], primaries[(from + 1) % primaries.len()]);
    target.client().run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(source)));
    source.client().run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(target)));
    while let keys @ [_, ..] = &keys_in(source)[..] {
        source
            .client()
            .with::<()>(&format!("MIGRATE 127.0.0.1 {}", target.port), ("", 0, 5000, "KEYS", keys));
    }
    for node in [target, source].iter().chain(primaries) {
        node.client().run(&format!("CLUSTER SETSLOT {slot} NODE {}", id(target)));
    }
}

#[test]
fn every_kind_of_set_equals_its_database_after_rebuilds_through_a_moved_slot_and_a_killed_primary() {
    let (mut nodes, database) = (cluster(6), Server::start(""));
    let urls: Vec<_> = nodes.iter().map(|node| User::of(node).url).collect();
    let (user, cli) = (User::of(&nodes[2]), program().strip_suffix("server").unwrap().to_owned() + "cli");
    // The rows come in two halves, each from its own moment.
    let rows = format!("{cli} -s {} SMEMBERS $1", database.path("socket").display());
    let export = format!(
        "{rows} | grep '[0-4]$'; touch $1-$2; until [ -e go-$2 ]; do sleep 0.01; done; {rows} | grep '[5-9]$'"
    );
    user.write("export", export).write("first", list("", 0..IDS / 2)).write("all", list("", 0..IDS));
    for (set, options) in SETS {
        database.client().with::<()>(&format!("SADD {set}"), items("", 0..IDS / 2));
        user.run(&format!("add {set} first --shards {SHARDS} --capacity {IDS} {options}"));
    }

    for round in ["calm", "moved", "killed"] {
        let stop = AtomicBool::new(false);
        let summaries = std::thread::scope(|scope| {
            let (database, urls, stop) = (&database, &urls, &stop);
            for (set, _) in SETS {
                scope.spawn(move || write(set, database, urls, stop));
            }
            let rebuilds = SETS
                .map(|(set, _)| user.spawn(&format!("rebuild {set} --settle 2 -- sh export {set} {round}")));
            wait_until("the exports are half done", || {
                SETS.iter().all(|(set, _)| user.has(&format!("{set}-{round}")))
            });
            match round {
                "moved" => SETS.iter().for_each(|(set, _)| {
                    move_slot(&[&nodes[0], &nodes[1], &nodes[2]], &format!("{set}:1-of-{SHARDS}"))
                }),
                "killed" => nodes[0].kill(),
                _ => {}
            }
            user.write(&format!("go-{round}"), "");
            let summaries = rebuilds.map(finish);
            stop.store(true, Relaxed);
            summaries
        });
        let restarts = summaries.map(|said| said.unwrap().summary.contains("starting over"));
        assert_eq!(restarts.contains(&true), round != "calm");
        let listed: Vec<serde_json::Value> = serde_json::from_str(&user.output("list --json")).unwrap();
        for (set, _) in SETS {
            let rows: BTreeSet<String> = database.client().with("SMEMBERS", set);
            let present: BTreeSet<String> =
                user.output(&format!("check {set} all")).lines().map(Into::into).collect();
            assert_eq!(rows.symmetric_difference(&present).collect::<Vec<_>>(), [""; 0], "{set}, {round}");
            let counted = &listed.iter().find(|it| it["name"] == set).unwrap()["items"];
            assert!(
                !can_delete(set) || *counted == rows.len(),
                "{set}, {round}: {counted} of {}",
                rows.len()
            );
        }
    }
}
