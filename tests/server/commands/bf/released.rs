//! The states that release 0.1.0 can store, from the recordings in tests/fixtures/v1/states.

use base64::prelude::*;
use serde_json::{Map, Value as Json};

use crate::prelude::*;
use crate::topology::{follow_mock, node};

/// Settings that differ from those of the recording. Stored data must not depend on them.
const OTHER_DEFAULTS: &str = "INITIAL_SIZE 10 ERROR_RATE 0.2 EXPANSION 0";

/// An RDB file without keys: the version, the end mark, and a checksum of 0, which is not checked.
const EMPTY_RDB: &[u8] = b"REDIS0009\xff\0\0\0\0\0\0\0\0";

fn read(name: &str) -> Vec<u8> {
    std::fs::read(fixture("v1/states").join(name)).unwrap()
}

fn recorded() -> Map<String, Json> {
    serde_json::from_slice(&read("filters.json")).unwrap()
}

fn decode(text: &Json) -> Vec<u8> {
    BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap()
}

fn chunks(list: &Json) -> Dump {
    list.as_array().unwrap().iter().map(|chunk| (chunk[0].as_u64().unwrap(), decode(&chunk[1]))).collect()
}

/// The items of a map from prefix to count.
fn listed(counts: &Json) -> Vec<String> {
    let counts = counts.as_object().unwrap();
    counts.iter().flat_map(|(prefix, count)| items(prefix, 0..count.as_u64().unwrap() as usize)).collect()
}

fn digest(client: &mut Client, key: &str) -> Json {
    client.with::<(String,)>("DEBUG DIGEST-VALUE", key).0.into()
}

/// The windows that were stored with expired items. A primary soon moves them on.
const AGED: [&str; 2] = ["window-expired", "window-half-expired"];

/// Checks every key against the recording, and finishes the half-loaded ones on the way.
fn assert_as_recorded(client: &mut Client, source: &str) {
    let filters = recorded();
    assert_eq!(client.get::<usize>("DBSIZE"), filters.len(), "{source}");
    let is_primary = client.stat::<String>("role") == "master";
    for (key, filter) in &filters {
        let moves_on = is_primary && AGED.contains(&key.as_str());
        let place = format!("{key} from {source}");
        if moves_on {
            wait_until(&format!("{place} has moved on"), || digest(client, key) != filter["digest"]);
        } else {
            assert_eq!(digest(client, key), filter["digest"], "{place}");
        }
        let mut dump = chunks(&filter["scandump"]);
        if let Some(remaining) = filter.get("remaining").map(chunks) {
            let cursor = dump.last().unwrap().0;
            let expected = format!(
                "ERR the filter is only partly loaded; go on with BF.LOADCHUNK after cursor {cursor}"
            );
            for command in ["BF.EXISTS", "BF.ADD"] {
                assert_eq!(client.error(&format!("{command} {key} x")), expected, "{place}");
            }
            client.load_chunks(key, &remaining);
            assert_eq!(digest(client, key), filter["finished_digest"], "{place}");
            dump.extend(remaining);
        }
        let held = listed(&filter["holds"]);
        assert_eq!(client.present(key, &held), held.len(), "{place}");
        assert_eq!(client.present(key, &listed(&filter["lacks"])), 0, "{place}");
        assert_eq!(client.with::<u64>("BF.CARD", key), filter["card"], "{place}");
        if moves_on {
            assert!(client.scan_dump(key).len() < dump.len(), "{place}");
        } else {
            assert_eq!(client.scan_dump(key), dump, "{place}");
        }
    }
}

#[test]
fn the_rdb_file_and_both_aofs_load_and_are_saved_again() {
    for (config, name, file) in [
        ("", "dump.rdb", "dump.rdb"),
        (PLAIN_AOF, "appendonly.aof", "appendonly.aof"),
        (PLAIN_AOF, "appendonly.aof", "rewritten.aof"),
    ] {
        let load =
            || Server::new(config, OTHER_DEFAULTS).with_file(name, fixture("v1/states").join(file)).started();
        assert_as_recorded(&mut load().client(), file);

        // A second server, so that the half-loaded filters are saved before they are finished.
        let mut server = load();
        if config.is_empty() {
            server.client().run("SAVE")
        } else {
            server.client().rewrite_aof()
        }
        assert_as_recorded(&mut server.restart(), &format!("{file}, saved again"));
    }
}

/// A replica moves no window on by itself, so even the expired ones stay as they were stored.
#[test]
fn a_replica_loads_every_file_bit_for_bit() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let replica =
        format!("replicaof 127.0.0.1 {}\nreplica-read-only no", silent.local_addr().unwrap().port());
    for (config, name, file) in [
        ("", "dump.rdb", "dump.rdb"),
        (PLAIN_AOF, "appendonly.aof", "appendonly.aof"),
        (PLAIN_AOF, "appendonly.aof", "rewritten.aof"),
    ] {
        let server = Server::new(&format!("{config}\n{replica}"), OTHER_DEFAULTS);
        let server = server.with_file(name, fixture("v1/states").join(file)).started();
        assert_as_recorded(&mut server.client(), file);
    }
}

#[test]
fn dump_payloads_are_restored() {
    let (_server, mut client) = start_with("", OTHER_DEFAULTS);
    for (key, filter) in &recorded() {
        client.with::<()>(&format!("RESTORE {key} 0"), decode(&filter["dump"]));
    }
    assert_as_recorded(&mut client, "RESTORE");
}

#[test]
fn chunks_load() {
    let (_server, mut client) = start_with("", OTHER_DEFAULTS);
    for (key, filter) in &recorded() {
        client.load_chunks(key, &chunks(&filter["scandump"]));
    }
    assert_as_recorded(&mut client, "BF.LOADCHUNK");
}

/// An AOF that was never rewritten holds the same commands that a primary sends to its replicas.
#[test]
fn a_replica_follows_the_commands_and_the_full_sync_of_a_released_primary() {
    for format in FORMATS {
        let replica = || node("", &format!("{format} {OTHER_DEFAULTS}"));
        assert_as_recorded(&mut follow_mock(&replica(), EMPTY_RDB, &read("appendonly.aof")), "the stream");
        assert_as_recorded(&mut follow_mock(&replica(), &read("dump.rdb"), &[]), "a full sync");
    }
}
