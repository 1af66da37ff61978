//! Faults of RedisBloom 8.8.0 that Bloomline must not have. `redisbloom.rs` has that of the old hash.

use super::prelude::*;
use crate::host::damage::sealed;
use crate::topology::{assert_same, follow};

/// RedisBloom's header of an empty filter.
fn header(buckets: u64, layers: u64, [slots, iterations, expansion]: [u16; 3]) -> Vec<u8> {
    let wide = [0, buckets, 0, layers].into_iter().flat_map(u64::to_le_bytes);
    wide.chain([slots, iterations, expansion].into_iter().flat_map(u16::to_le_bytes)).collect()
}

#[test]
fn loaded_chunks_and_the_sizes_of_a_filter_that_an_add_creates_reach_replicas_and_the_aof() {
    let others = "CF_INITIAL_SIZE 64 CF_BUCKET_SIZE 8 CF_MAX_ITERATIONS 3 CF_EXPANSION_FACTOR 0";
    for format in FORMATS {
        let (mut primary, replica) = (node(PLAIN_AOF, format), node("", others));
        follow(&replica, &primary);
        let (mut client, members) = (primary.client(), items("x", 0..3000));
        client.run("CF.ADD source x");
        client.add("source", &members);
        let dump = client.scan_dump("source");
        client.load_chunks("loaded", &dump);
        assert_same(&replica, &primary);
        let expected = state(&mut client, "source");
        primary.load_arguments = others.into();
        for client in [&mut replica.client(), &mut primary.restart()] {
            assert_eq!(client.present("loaded", &members), 3000);
            for key in ["source", "loaded"] {
                assert_eq!(state(client, key), expected, "{key}, {format}");
            }
        }
    }
}

#[test]
fn an_empty_filter_is_dumped() {
    for format in FORMATS {
        let (_server, mut client) = start_with("", format);
        client.run("CF.RESERVE f 1000 BUCKETSIZE 4");
        let dump = client.scan_dump("f");
        client.load_chunks("copy", &dump);
        assert_eq!(state(&mut client, "copy"), state(&mut client, "f"));
    }
}

#[test]
fn the_limit_on_expansions_stops_only_growth_and_only_in_redisblooms_format() {
    let members = items("x", 0..5000);
    let (_server, mut client) = start_with("", "FORMAT redisbloom CF_MAX_EXPANSIONS 3");
    client.run("CF.RESERVE f 64; COPY f batch");
    let refusal = members.iter().find_map(|item| error_text(&client.reply("CF.ADD f", item)));
    assert_eq!(refusal.unwrap(), "Maximum expansions reached");
    client.run("CF.DEL f x:0; CF.ADD f x:0");
    client.reply("CF.INSERT batch ITEMS", &members);
    assert_eq!((client.info("f", "FILTERS"), client.info("batch", "FILTERS")), (3, 3));

    let (_server, mut client) = start_with("", "CF_MAX_EXPANSIONS 1");
    client.run("CF.RESERVE f 64");
    assert_eq!(client.add("f", &members), 5000);
}

#[test]
fn one_item_added_many_times_does_not_block_the_others() {
    for format in FORMATS {
        let (_server, mut client) = start_with("", format);
        client.reply("CF.INSERT f ITEMS", vec!["x"; 130]);
        assert!(client.info::<u8>("f", "FILTERS") <= 32);
        assert_eq!(client.add("f", &items("other", 0..500)), 500);
    }
}

#[test]
fn compacting_is_a_write() {
    let (primary, replica) = (node("", ""), node("", ""));
    primary.client().run("CF.ADD f x");
    follow(&replica, &primary);
    assert_contains(replica.client().error("CF.COMPACT f"), "READONLY");
}

#[test]
fn every_command_refuses_a_key_of_another_type() {
    let cuckoo = "RESERVE @ 100; ADD @ x; ADDNX @ x; INSERT @ ITEMS x; INSERTNX @ ITEMS x; EXISTS @ x; \
        MEXISTS @ x; COUNT @ x; DEL @ x; MDEL @ x; BULKADD @ LINES x; BULKEXISTS @ LINES x; \
        BULKDEL @ LINES x; COMPACT @; CLEAR @; INFO @; DEBUG @; SCANDUMP @ 0; LOADCHUNK @ 9 x";
    let bloom = "RESERVE @ 0.1 9; ADD @ x; MADD @ x; INSERT @ ITEMS x; EXISTS @ x; MEXISTS @ x; \
        BULKADD @ LINES x; BULKEXISTS @ LINES x; CARD @; CLEAR @; INFO @; DEBUG @; SCANDUMP @ 0; \
        LOADCHUNK @ 9 x; MERGE new @";
    for format in FORMATS {
        let (_server, mut client) = start_with("", format);
        client.run("SET text x; BF.ADD bloom x; CF.ADD cuckoo x");
        let before = client.digest();
        for (family, lines, key) in [("CF", cuckoo, "text"), ("CF", cuckoo, "bloom"), ("BF", bloom, "cuckoo")]
        {
            for line in lines.replace('@', key).split("; ") {
                assert_contains(client.error(&format!("{family}.{line}")), "WRONGTYPE");
            }
        }
        assert_eq!(client.digest(), before);
    }
}

#[test]
fn an_item_whose_two_buckets_are_one_is_counted_once() {
    let (_server, mut client) = start_with("", REDISBLOOM);
    // With two buckets, that is every item with an even fingerprint.
    for item in items("x", 0..20) {
        client.run(&format!("DEL f; CF.RESERVE f 4; CF.ADD f {item}"));
        assert_eq!(client.with::<u8>("CF.COUNT f", &item), 1, "{item}");
    }
}

#[test]
fn options_are_not_guessed_or_ignored_and_a_key_is_not_an_option() {
    for format in FORMATS {
        let (_server, mut client) = start_with("", format);
        for line in ["INSERT f cat 100 ink x", "INSERTNX f N ITEMS x", "RESERVE f 100 BUCKETSIZ 4"] {
            assert_eq!(client.error(&format!("CF.{line}")), "Unknown argument received");
        }
        assert_eq!(client.get::<u8>("DBSIZE"), 0);
        client.run("CF.RESERVE expansion 100");
        assert_eq!(client.info::<u16>("expansion", "EXPANSION"), 1);
    }
}

#[test]
fn the_capacity_goes_up_to_2_to_the_40() {
    for format in FORMATS {
        let (_server, mut client) = start_with("", format);
        client.run("CF.PLAN 1073741825");
        assert_eq!(
            client.error("CF.RESERVE f 1099511627777"),
            "Capacity must be in the range [2 * BUCKETSIZE, 1099511627776]"
        );
    }
    let (_server, mut client) = start();
    client.run("CF.PLAN 1099511627776; CF.RESERVE f 1073741825; CF.ADD f x");
    assert!(client.get::<bool>("CF.EXISTS f x"));
}

#[test]
fn impossible_headers_and_a_layer_over_4_gib_are_refused() {
    let (_server, mut client) = start();
    for (buckets, layers, options) in [
        (0, 1, [2, 20, 1]),
        (3, 1, [2, 20, 1]),
        (1 << 63, 1, [2, 20, 1]),
        (4, 0, [2, 20, 1]),
        (4, u64::MAX, [2, 20, 1]),
        (4, 1, [0, 20, 1]),
        (4, 1, [256, 20, 1]),
        (4, 1, [2, 0, 1]),
        (4, 2, [2, 20, 0]),
        (4, 9, [2, 20, 32768]),
        (1 << 32, 1, [2, 20, 1]),
    ] {
        let error = client.error_with("CF.LOADCHUNK f 1", header(buckets, layers, options));
        assert!(!error.starts_with("OOM") && !error.contains("internal"), "{buckets}, {layers}: {error}");
    }
    assert_eq!((client.get::<u8>("DBSIZE"), client.stat::<u64>("bf_bytes")), (0, 0));
}

#[test]
fn a_cursor_inside_a_layer_gives_the_rest_and_a_chunk_past_the_end_is_refused() {
    let (_server, mut client) = start();
    let mut of_eight_items = header(4, 1, [2, 20, 1]);
    of_eight_items[0] = 8;
    client.load_chunks("f", &[(1, of_eight_items)]);
    client.error("CF.LOADCHUNK f 13 WXYZ");
    client.run("CF.LOADCHUNK f 9 abcdefgh");
    client.error("CF.LOADCHUNK f 13 WXYZ");
    assert_eq!(client.get::<(u8, String)>("CF.SCANDUMP f 1"), (9, "abcdefgh".into()));
    assert_eq!(client.get::<(u8, String)>("CF.SCANDUMP f 4"), (9, "defgh".into()));
}

#[test]
fn the_sizes_in_an_rdb_value_are_checked() {
    let (_server, mut client) = start_with("", REDISBLOOM);
    client.run("CF.RESERVE f 8");
    let payload: Vec<u8> = client.get("DUMP f");
    // After the type and its id, each small number is a marker and one byte. They are the layers,
    // buckets, items, deletes, bucket size, iterations and expansion, and the first layer's buckets.
    let at = |field: usize| 11 + 2 * field;
    assert_eq!([0, 1, 2, 3, 4, 5, 6, 7].map(|field| payload[at(field)]), [1, 4, 0, 0, 2, 20, 1, 4]);
    for changes in [
        &[(0, 0)][..],
        &[(0, 2)],
        &[(1, 0)],
        &[(1, 3)],
        &[(4, 0)],
        &[(4, 3)],
        &[(7, 0)],
        &[(7, 8)],
        &[(1, 0), (7, 0)],
        &[(1, 8), (7, 8)],
    ] {
        let mut altered = payload.clone();
        changes.iter().for_each(|&(field, value)| altered[at(field)] = value);
        assert_contains(client.error_with("RESTORE altered 0", sealed(altered)), "Bad data format");
    }
}

#[test]
fn a_replica_gets_no_refused_item_after_a_start_from_redisblooms_aof() {
    let primary = Server::new(&format!("{PLAIN_AOF}\nrepl-diskless-sync-delay 0"), "CF_MAX_EXPANSIONS 2");
    let primary = primary.with_aof(&[crate::host::aof::command("CF.ADD old", "x")]).with_port().started();
    let replica = crate::topology::node("", "");
    crate::topology::follow(&replica, &primary);
    let answers: Vec<i8> = primary.client().with("CF.INSERT old ITEMS", items("x", 0..3000));
    assert!(answers.contains(&-1));
    crate::topology::assert_same(&replica, &primary);
}

#[test]
fn compacting_a_long_chain_moves_each_fingerprint_to_the_oldest_layer_with_room() {
    let (_server, mut client) = start();
    // Each layer has two buckets of one slot, and a fingerprint of 1 may be in either.
    let (mut header, bytes) = (header(2, 20_000, [1, 20, 1]), [0, 1].repeat(20_000));
    header[0] = 1;
    client.load_chunks("f", &[(1, header), (1 + bytes.len() as u64, bytes)]);
    client.run("CF.COMPACT f");
    assert_eq!((client.info("f", "FILTERS"), client.info("f", "ITEMS")), (10_000, 20_000));
}
