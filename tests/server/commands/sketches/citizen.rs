//! The three types as values of the server: replicas, files, copies, keys, events and ACLs.

use crate::prelude::*;
use crate::topology::{assert_same, cluster, follow, node};

const CREATE: &str = "CMS.INITBYDIM c 500 4; CMS.INITBYDIM sum 500 4; TOPK.RESERVE t 5; TOPK.RESERVE narrow 5 8 7 0.9; \
    TDIGEST.CREATE d COMPRESSION 20; TDIGEST.CREATE union";

/// Writes to each value, with reads between.
fn work(client: &mut Client, random: &mut fastrand::Rng) {
    for _ in 0..100 {
        let (item, units, value) = (1000 / random.u32(1..1000), random.u8(..9), random.u8(..40));
        client.run(&format!(
            "CMS.INCRBY c {item} {units}; CMS.MERGE sum 2 sum c; TOPK.ADD t {item} x{value}; TOPK.ADD narrow {item} x{value}; \
             TOPK.INCRBY narrow y{value} {units}; TDIGEST.ADD d {value} {item}; TDIGEST.QUANTILE d 0.5; TDIGEST.MERGE union 1 d"
        ));
    }
}

#[test]
fn replicas_and_files_end_equal_whenever_the_values_were_read_or_saved() {
    for config in ["appendonly yes", PLAIN_AOF] {
        let (mut primary, replica) = (node(config, ""), node("", "FORMAT redisbloom"));
        let (mut client, mut random) = (primary.client(), fastrand::Rng::with_seed(16));
        client.run(CREATE);
        work(&mut client, &mut random);
        follow(&replica, &primary);
        client.run("TOPK.RESERVE later 50; COPY d d2; COPY narrow narrow2; COPY c c2; EXPIRE c2 9999; DEL d c narrow; \
            RENAME d2 d; RENAME narrow2 narrow; RENAME c2 c");
        work(&mut client, &mut random);
        client.rewrite_aof();
        work(&mut client, &mut random);
        assert_same(&replica, &primary);
        let answers = |client: &mut Client| client.get::<Vec<String>>("TDIGEST.QUANTILE d 0.1 0.5 0.99");
        let (digest, before) = (client.digest(), answers(&mut client));
        let mut restarted = primary.restart();
        assert_eq!((restarted.digest(), answers(&mut restarted)), (digest, before.clone()));
        assert_eq!(answers(&mut replica.client()), before);
    }
}

#[test]
fn copies_are_equal_memory_is_counted_and_writes_publish_events() {
    let (server, mut client) = start_with("notify-keyspace-events Eg", "");
    let mut listener = server.client();
    let mut events = listener.connection.as_pubsub();
    events.psubscribe("__keyevent@0__:*.*").unwrap();
    client.run(CREATE);
    work(&mut client, &mut fastrand::Rng::with_seed(1));
    client.run("TDIGEST.RESET union");
    let mut seen = std::collections::BTreeSet::new();
    while !seen.contains("tdigest.reset") {
        seen.insert(events.get_message().unwrap().get_channel_name().replace("__keyevent@0__:", ""));
    }
    let expected = "cms.incrby cms.init cms.merge tdigest.add tdigest.create tdigest.merge tdigest.reset topk.add topk.reserve";
    assert_eq!(Vec::from_iter(seen).join(" "), expected);
    for (key, least) in [("c", 8000), ("t", 8192), ("d", 1000)] {
        client.run(&format!("COPY {key} copy REPLACE"));
        assert_eq!(client.digest_of("copy"), client.digest_of(key));
        assert!((least..3 * least).contains(&client.get::<u64>(&format!("MEMORY USAGE {key}"))), "{key}");
    }
    client.run("FLUSHALL SYNC");
    assert_eq!((client.stat::<u64>("bf_filters"), client.stat::<u64>("bf_bytes")), (0, 0));
}

#[test]
fn the_sources_of_a_merge_are_keys_to_acls_and_to_a_cluster() {
    let (_server, mut client) = start();
    assert_eq!(client.get::<Vec<String>>("COMMAND GETKEYS CMS.MERGE a 2 b c WEIGHTS 1 2"), ["a", "b", "c"]);
    assert_eq!(client.get::<Vec<String>>("COMMAND GETKEYS TDIGEST.MERGE a 1 b OVERRIDE"), ["a", "b"]);
    if at_least(7, 4) {
        assert_eq!(
            ["cms", "topk", "tdigest"]
                .map(|name| client.with::<Vec<String>>("COMMAND LIST FILTERBY ACLCAT", name).len()),
            [6, 7, 14]
        );
    }
    client.run(CREATE);
    client.run("ACL SETUSER default -@slow +acl; CMS.INCRBY c x 1; TOPK.ADD t x; TDIGEST.ADD d 1");
    client.run("ACL SETUSER default resetkeys ~sum ~union");
    for line in ["CMS.MERGE sum 1 c", "TDIGEST.MERGE union 1 d"] {
        assert_contains(client.error(line), "NOPERM");
    }
    assert_contains(cluster(3)[0].client().error("CMS.MERGE b 1 f"), "CROSSSLOT");
}
