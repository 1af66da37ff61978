//! RDB files, the AOF, and damage to them.

use super::prelude::*;
use crate::host::aof::{assert_survives_without_the_default_user, command, start_logging, written_by};
use crate::host::damage::assert_damage_does_no_harm;
use crate::host::failed_replay::{
    NO_MEMORY, assert_aof_stops_the_start, assert_replica_stops, primary_and_cramped_replica,
};

/// Filters of every shape: key, CF.RESERVE's arguments, items added, and how many of those are deleted.
const FILTERS: [(&str, &str, usize, usize); 6] = [
    ("empty", "1000", 0, 0),
    ("tiny", "1000000", 3, 1),
    ("fixed", "1000 EXPANSION 0 BUCKETSIZE 4", 700, 100),
    ("grown", "100 EXPANSION 2", 20_000, 500),
    ("shrunk", "100 EXPANSION 4", 20_000, 19_900),
    ("emptied", "100", 500, 500),
];

/// A call of each kind that writes, each of which changes something.
const WRITES: &str = "CF.RESERVE r 100; CF.ADD a x; CF.ADDNX b x; CF.INSERT c ITEMS x y z; \
    CF.INSERTNX d ITEMS x x; CF.BULKADD e LINES x; CF.ADD a x; CF.DEL c x; CF.MDEL c y; \
    CF.BULKDEL c LINES z; CF.COMPACT c; CF.CLEAR e";

fn populate(client: &mut Client) {
    for (key, arguments, added, deleted) in FILTERS {
        client.run(&format!("CF.RESERVE {key} {arguments}"));
        client.add(key, &items(key, 0..added));
        client.delete(key, &items(key, 0..deleted));
    }
    client.with::<()>("CF.INSERT repeats ITEMS", vec!["x"; 100]);
}

#[test]
fn filters_survive_an_rdb_file_an_aof_and_its_rewrite_under_other_defaults() {
    for (format, other) in [(NATIVE, REDISBLOOM), (REDISBLOOM, NATIVE)] {
        for (config, rewrite) in
            [("", false), (PLAIN_AOF, false), (PLAIN_AOF, true), ("appendonly yes", true)]
        {
            let (mut server, mut client) = start_with(config, format);
            populate(&mut client);
            client.run(&format!("{WRITES}; EXPIRE grown 9999; SAVE"));
            if rewrite {
                client.rewrite_aof();
            }
            let before = (client.digest(), client.stat::<u64>("bf_bytes"));
            server.load_arguments = format!(
                "{other} CF_INITIAL_SIZE 10 CF_ERROR_RATE 0.2 CF_EXPANSION_FACTOR 0 CF_MAX_EXPANSIONS 1"
            );
            let mut client = server.restart();
            assert_eq!((client.digest(), client.stat("bf_bytes")), before, "{format}, {config}, {rewrite}");
            for (key, _, added, deleted) in FILTERS {
                assert_eq!(client.delete(key, &items(key, deleted..added)), added - deleted, "{key}");
            }
            assert_eq!(client.get::<u8>("CF.COUNT repeats x"), 100);
        }
    }
}

#[test]
fn every_kind_of_copy_is_equal_and_goes_on_in_the_same_way() {
    for format in FORMATS {
        let (_server, mut client) = start_with("", format);
        populate(&mut client);
        for key in FILTERS.map(|filter| filter.0).into_iter().chain(["repeats"]) {
            let (dump, payload) = (client.scan_dump(key), client.with::<Vec<u8>>("DUMP", key));
            client.run(&format!("DEL loaded restored; COPY {key} copied REPLACE"));
            client.load_chunks("loaded", &dump);
            client.with::<()>("RESTORE restored 0", payload);
            let [original, copies @ ..] = [key, "loaded", "restored", "copied"].map(|key| {
                let (before, later) = (state(&mut client, key), items("later", 0..200));
                client.add(key, &later);
                client.delete(key, &later[..150]);
                (before, state(&mut client, key))
            });
            copies.iter().for_each(|copy| assert_eq!(copy, &original, "{key}, {format}"));
        }
    }
}

#[test]
fn each_call_is_one_command_in_the_aof() {
    for format in FORMATS {
        let (server, _) = start_logging(format);
        WRITES.split("; ").for_each(|line| _ = written_by(&server, line));
        assert_survives_without_the_default_user(format, &[WRITES]);
    }
}

#[test]
fn cut_or_altered_payloads_get_an_error_or_a_working_filter_and_leak_nothing() {
    for format in FORMATS {
        let (_server, mut client) = start_with("loglevel warning\nrdbcompression no", format);
        client.run(&format!("CF.RESERVE f 32 EXPANSION 2 {}", if_native(format, "SEED 1")));
        let members = items("x", 0..100);
        client.add("f", &members);
        client.run("CF.INSERT f ITEMS x:0 x:0 x:0 x:1");
        let calls =
            "CF.COUNT altered x:0; CF.MDEL altered x:0 x:1 x:99; CF.COMPACT altered; CF.INFO altered ALL";
        assert_damage_does_no_harm(&mut client, &members, calls);
    }
}

#[test]
fn a_flipped_bit_in_a_native_dump_in_the_aof_stops_the_start() {
    let (_server, mut client) = start();
    client.run("CF.RESERVE f 1000 SEED 1");
    client.add("f", &items("x", 0..500));
    for piece in [0, 1] {
        let mut dump = client.scan_dump("f");
        let middle = dump[piece].1.len() / 2;
        dump[piece].1[middle] ^= 1;
        client.load_chunks("copy", &dump[..piece]);
        let cause = client.error_with("CF.LOADCHUNK copy", &dump[piece]);
        let commands: Vec<_> = dump.iter().map(|chunk| command("CF.LOADCHUNK f", chunk)).collect();
        assert_aof_stops_the_start(&commands, &cause);
    }
}

#[test]
fn any_other_failed_write_in_the_aof_stops_the_start() {
    for (line, cause) in [
        ("CF.BULKADD f WIDTH 2 abc", "WIDTH 2 does not divide"),
        ("CF.ADD text x", "wrong kind of value"),
        ("CF.DEL text x", "wrong kind of value"),
    ] {
        assert_aof_stops_the_start(&[command("SET text", "value"), command(line, None::<u8>)], cause);
    }
}

#[test]
fn a_replica_that_cannot_create_or_grow_a_filter_stops() {
    let grow = format!("CF.INSERT f ITEMS {}", items("x", 0..5000).join(" "));
    for line in ["CF.RESERVE large 200000000", &grow] {
        let (primary, mut replica) =
            primary_and_cramped_replica(REDISBLOOM, "", "CF.RESERVE f 4096 EXPANSION 32768");
        primary.client().run(line);
        assert_replica_stops(&mut replica, &primary, NO_MEMORY);
    }
}
