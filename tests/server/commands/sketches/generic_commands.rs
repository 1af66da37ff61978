//! The three types as values of the server: replicas, files, copies, keys, events and ACLs.

use crate::host::aof::command;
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
        // Reads compress a digest, so its copies agree only within its error, which is wide at compression 20.
        let shares = |client: &mut Client| client.get::<[f64; 4]>("TDIGEST.CDF d 5.5 20.5 35.5 200.5");
        let (digest, before) = (client.digest(), shares(&mut client));
        let mut restarted = primary.restart();
        assert_eq!(restarted.digest(), digest);
        for copy in [shares(&mut restarted), shares(&mut replica.client())] {
            assert!(copy.iter().zip(before).all(|(a, b)| (a - b).abs() < 0.1), "{copy:?} and {before:?}");
        }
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
    for (key, least) in [("c", 8000), ("t", 8192), ("d", 600)] {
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
    for line in
        ["CMS.MERGE sum 2 sum c", "CMS.MERGE c 1 sum", "TDIGEST.MERGE union 1 d", "TDIGEST.MERGE d 1 union"]
    {
        assert_contains(client.error(line), "NOPERM");
    }
    client.run("CMS.MERGE sum 1 sum WEIGHTS 2; TDIGEST.MERGE union 1 union OVERRIDE");

    let nodes = cluster(3);
    let mut client = nodes[0].client();
    for (create, merge) in [("CMS.INITBYDIM KEY 9 2", "CMS.MERGE"), ("TDIGEST.CREATE KEY", "TDIGEST.MERGE")] {
        // `b` and `f` are in two slots of this node, and `a` is on another node.
        for key in ["b", "f", "x{b}{f}"] {
            client.run(&format!("DEL {key}; {}", create.replace("KEY", key)));
        }
        client.run(&format!("{merge} b 2 b x{{b}}{{f}}"));
        for keys in ["b 1 f", "b 2 b a", "b 1 {}{b}", "b 1 {b", "b 1 {{b}}", "{b}new 1 f"] {
            assert_contains(client.error(&format!("{merge} {keys}")), "CROSSSLOT");
        }
        assert_contains(client.error(&format!("{merge} a 1 a")), "MOVED");
    }
}

/// The server finds no keys in such a call, so it checks none.
#[test]
fn a_merge_with_a_bad_count_tells_nothing_of_a_key_that_acls_hide() {
    let (_server, mut client) = start();
    client.run(CREATE);
    client.run("ACL SETUSER default resetkeys ~mine");
    for (merge, count) in
        [("CMS.MERGE", "0"), ("CMS.MERGE", "2"), ("TDIGEST.MERGE", "+1"), ("TDIGEST.MERGE", "2")]
    {
        let [first, rest @ ..] =
            ["missing", "c", "d"].map(|key| client.error(&format!("{merge} {key} {count} mine")));
        assert!(rest.iter().all(|error| *error == first || error.starts_with("NOPERM")), "{first}, {rest:?}");
    }
}

#[test]
fn a_write_that_shows_stored_data_needs_the_right_to_read() {
    if !at_least(7, 0) {
        return;
    }
    let (_server, mut client) = start();
    client.run(CREATE);
    client.run("ACL SETUSER default resetkeys %W~*; TDIGEST.ADD d 1");
    for line in ["CMS.INCRBY c x 0", "TOPK.ADD t x", "TOPK.INCRBY t x 1"] {
        assert_contains(client.error(line), "NOPERM");
    }
}

#[test]
fn clients_are_told_not_to_cache_descriptions_and_dumps() {
    if !at_least(7, 0) {
        return;
    }
    let (_server, mut client) = start();
    for name in client.get::<Vec<String>>("COMMAND LIST FILTERBY MODULE bf") {
        let [info]: [Vec<Value>; 1] = client.with("COMMAND INFO", &name);
        let tips: Vec<String> = redis::from_redis_value_ref(&info[7]).unwrap();
        let expected = [".info", ".debug", ".scandump"].iter().any(|end| name.ends_with(end));
        assert_eq!(tips == ["dont_cache"], expected, "{name}");
    }
}

#[test]
fn a_merge_keeps_a_digests_expiry_in_every_copy_unless_redisbloom_made_it() {
    let (mut primary, mut replica) = (node("appendonly yes", ""), node("appendonly yes", ""));
    follow(&replica, &primary);
    replica.client().wait_for_children();
    let setup =
        "TDIGEST.CREATE s COMPRESSION 30; TDIGEST.ADD s 1 2; TDIGEST.CREATE d; PEXPIREAT d 99999999999999";
    primary.client().run(setup);
    let merges =
        ["TDIGEST.MERGE d 1 s", "TDIGEST.MERGE d 2 s d COMPRESSION 50", "TDIGEST.MERGE d 1 s OVERRIDE"];
    for merge in merges {
        primary.client().run(merge);
        assert_same(&replica, &primary);

        let aof: Vec<_> = setup.split(';').chain([merge]).map(|line| command(line, None::<u8>)).collect();
        let of_redisbloom = Server::new(PLAIN_AOF, "").with_aof(&aof).started();
        assert_eq!(of_redisbloom.client().get::<i64>("TTL d"), -1);
    }
    let digest = primary.client().digest();
    for server in [&mut replica, &mut primary] {
        let mut client = server.restart();
        assert!(client.get::<i64>("TTL d") > 0);
        assert_eq!(client.digest(), digest);
    }
}

#[test]
fn a_saved_digest_gives_the_estimates_of_the_live_one_and_has_no_waiting_values() {
    let (_server, mut client) = start();
    client.run("TDIGEST.CREATE live");
    client.with::<()>("TDIGEST.ADD live", (0..1500).map(|n| n * n % 1009).collect::<Vec<_>>());
    let payload: Vec<u8> = client.get("DUMP live");
    client.with::<()>("RESTORE saved 0", payload);
    let info: Vec<String> = client.get("TDIGEST.INFO saved");
    assert!(info[5].parse::<u32>().unwrap() < 100 && info[7] == "0", "{info:?}");
    let [live, saved] =
        ["live", "saved"].map(|key| client.get::<[f64; 3]>(&format!("TDIGEST.CDF {key} 9 500 990")));
    assert_eq!(live, saved);
}
