//! What RedisBloom stored, from the recordings in tests/fixtures/redisbloom/cuckoo.

use std::ops::Range;

use serde_json::{Map, Value as Json, json};
use sha2::{Digest, Sha256};

use super::prelude::*;
use crate::commands::bf::redisbloom::follow_redisbloom;
use crate::commands::recording::chunks;
use crate::host::aof::command;

/// What the refusal of a filter from RedisBloom 2.0 or earlier must name.
const OLD_HASH: &str = "32-bit hash";

fn recorded(release: &str) -> Map<String, Json> {
    let file = fixture(&format!("redisbloom/cuckoo/{release}/values.json"));
    serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
}

/// A server that is to start from a recorded file.
fn server_with(release: &str, file: &str) -> Server {
    Server::new(if file == "dump.rdb" { "" } else { PLAIN_AOF }, "")
        .with_family(Family::Cf)
        .with_file(file, fixture("redisbloom/cuckoo").join(release).join(file))
}

fn written(filter: &Json) -> usize {
    filter["written"].as_u64().unwrap() as usize
}

fn is_deleted(filter: &Json, number: usize) -> bool {
    filter["deletes"] == true && number.is_multiple_of(5)
}

/// The commands that add these numbers and delete some of them again, as in the recording.
fn writes(key: &str, filter: &Json, numbers: Range<usize>) -> Vec<String> {
    let add = format!("CF.INSERT {key} ITEMS {}", items(key, numbers.clone()).join(" "));
    let deleted = numbers.clone().filter(|&number| is_deleted(filter, number));
    let add = (!numbers.is_empty()).then_some(add);
    add.into_iter().chain(deleted.map(|number| format!("CF.DEL {key} {key}:{number}"))).collect()
}

/// The commands that made all the filters of a release.
fn history(release: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for (key, filter) in &recorded(release) {
        lines.extend(
            filter["create"].as_str().map(|create| create.replace("RESERVE", &format!("CF.RESERVE {key}"))),
        );
        lines.extend(writes(key, filter, 0..written(filter)));
    }
    lines
}

/// The filter's answers in the recording's form.
fn answers(client: &mut Client, key: &str, filter: &Json) -> Json {
    let count = written(filter);
    let mut ask = |prefix, count| -> Vec<bool> {
        // One more, because a call needs an item.
        client.with("CF.MEXISTS", (key, items(prefix, 0..count + 1)))
    };
    let (members, strangers) = (ask(key, count), ask("absent", 5000));
    let counts: Vec<u64> =
        items(key, 0..50).iter().map(|item| client.with("CF.COUNT", (key, item))).collect();
    json!({
        "surprises": (0..count).filter(|&at| members[at] == is_deleted(filter, at)).collect::<Vec<_>>(),
        "false_positives": (0..5000).filter(|&at| strangers[at]).collect::<Vec<_>>(),
        "debug": client.with::<String>("CF.DEBUG", key),
        "counts": counts,
    })
}

/// The SHA-256 of a filter's RDB fields, from a dump that has one chunk for each layer.
fn sha256_of_fields(dump: &Dump) -> String {
    let (wide, narrow) = dump[0].1.split_at(32);
    let [count, buckets, deletes, layers] = [0, 1, 2, 3].map(|at| u64::from_le_bytes(wide.as_chunks().0[at]));
    let [slots, iterations, expansion] =
        [0, 1, 2].map(|at| u16::from_le_bytes(narrow.as_chunks().0[at]).into());
    assert_eq!(dump.len() as u64, 1 + layers);
    let mut hash = Sha256::new();
    for number in [layers, buckets, count, deletes, slots, iterations, expansion] {
        hash.update(number.to_le_bytes());
    }
    for (_, bytes) in &dump[1..] {
        hash.update((bytes.len() as u64 / slots).to_le_bytes());
        hash.update(bytes);
    }
    format!("{:x}", hash.finalize())
}

fn assert_as_recorded(client: &mut Client, release: &str) {
    for (key, filter) in &recorded(release) {
        assert_eq!(answers(client, key, filter), filter["answers"], "{release} {key}");
        assert_eq!(client.with::<String>("TYPE", key), "MBbloomCF");
        // RedisBloom dumps nothing of an empty filter, and 2.2.0 has another header.
        if written(filter) > 0 && release != "2.2.0" {
            assert_eq!(client.scan_dump(key), chunks(filter), "{release} {key}");
        }
    }
}

/// Writes more to a filter as the recording did, and checks its answers and its bits.
fn assert_goes_on(client: &mut Client, key: &str, filter: &Json) {
    let count = written(filter) + 3000;
    client.run(&format!("{}; CF.COMPACT {key}", writes(key, filter, written(filter)..count).join(";")));
    assert_eq!(answers(client, key, filter), filter["after"], "{key}");
    assert_eq!(sha256_of_fields(&client.scan_dump(key)), filter["sha256_after"], "{key}");
}

#[test]
fn rdb_files_and_aofs_load_are_saved_again_and_go_on_bit_for_bit() {
    for (release, file) in [
        ("2.2.0", "dump.rdb"),
        ("2.2.18", "dump.rdb"),
        ("2.2.18", "appendonly.aof"),
        ("8.8.0", "dump.rdb"),
        ("8.8.0", "appendonly.aof"),
    ] {
        if (release, file) == ("8.8.0", "dump.rdb") && !at_least(8, 8) {
            continue;
        }
        let mut server = server_with(release, file).started();
        if file == "dump.rdb" {
            server.client().run("SAVE")
        } else {
            server.client().rewrite_aof()
        }
        let mut client = server.restart();
        assert_as_recorded(&mut client, release);
        recorded(release).iter().for_each(|(key, filter)| assert_goes_on(&mut client, key, filter));
    }
}

#[test]
fn chunks_load_wherever_a_layer_is_cut() {
    let (_server, mut client) = start();
    for size in [7, 1000, 1 << 20] {
        for (key, filter) in recorded("8.8.0").iter().filter(|(_, filter)| written(filter) > 0) {
            let dump = chunks(filter);
            client.load_chunks(key, &dump[..1]);
            let mut cursor = 1;
            for part in dump[1..].iter().flat_map(|chunk| chunk.1.chunks(size)) {
                cursor += part.len() as u64;
                client.load_chunks(key, &[(cursor, part.to_vec())]);
            }
            assert_eq!(client.scan_dump(key), dump, "{key}");
            assert_goes_on(&mut client, key, filter);
        }
        client.run("FLUSHALL");
    }
}

#[test]
fn new_filters_in_its_format_are_bit_for_bit_redisblooms() {
    let (_server, mut client) = start_with("rdbcompression yes", REDISBLOOM);
    client.run(&history("8.8.0").join(";"));
    assert_as_recorded(&mut client, "8.8.0");
    // A DUMP payload is a type byte, the value, and ten bytes of version and checksum.
    let file = std::fs::read(fixture("redisbloom/cuckoo/8.8.0/dump.rdb")).unwrap();
    let payload: Vec<u8> = client.get("DUMP fixed");
    assert!(memchr::memmem::find(&file, &payload[1..payload.len() - 10]).is_some());
}

#[test]
fn filters_that_redisblooms_commands_create_on_a_replica_or_from_an_aof_take_its_format() {
    // Several of the filters have more layers than this allows.
    let load_arguments = "FORMAT native CF_MAX_EXPANSIONS 2";
    let mut lines = history("8.8.0");
    lines.extend(
        ["CF.ADD added x", "CF.ADDNX added-nx x", "CF.INSERTNX inserted-nx ITEMS x"].map(String::from),
    );
    let check = |client: &mut Client| {
        assert_as_recorded(client, "8.8.0");
        for key in ["added", "added-nx", "inserted-nx"] {
            assert_eq!(client.with::<String>("TYPE", key), "MBbloomCF");
            assert!(client.with::<bool>("CF.DEL", (key, "x")));
        }
    };
    let commands: Vec<_> = lines.iter().map(|line| command(line, None::<u8>)).collect();
    let server = Server::new(PLAIN_AOF, load_arguments).with_family(Family::Cf).with_aof(&commands).started();
    check(&mut server.client());

    lines.insert(0, "FLUSHALL".into());
    check(&mut follow_redisbloom(&node("", load_arguments), &lines));
}

#[test]
fn filters_with_the_old_hash_are_refused_by_name() {
    for file in ["dump.rdb", "appendonly.aof"] {
        assert_contains(server_with("2.0.3", file).try_launch().unwrap_err(), OLD_HASH);
    }
    let (_server, mut client) = start();
    assert_contains(client.error_with("CF.LOADCHUNK f", &chunks(&recorded("2.0.3")["grown"])[0]), OLD_HASH);
    assert_eq!(client.get::<u8>("DBSIZE"), 0);
}

/// That release left out part of each layer that is larger than the first.
#[test]
fn the_aof_of_2_2_0_loads_with_every_item_or_is_refused_by_name() {
    let mut server = server_with("2.2.0", "appendonly.aof");
    match server.try_launch() {
        Ok(()) => assert_as_recorded(&mut server.client(), "2.2.0"),
        Err(log) => {
            let mut causes = log.lines().filter_map(|line| line.split_once("stopping"));
            assert!(causes.any(|(_, cause)| cause.contains("2.2")), "no line names the release");
        }
    }
}
