//! The states that each release can store, from the recordings in tests/fixtures/*/states.

use base64::prelude::*;
use serde_json::{Map, Value as Json};

use crate::prelude::*;
use crate::topology::{follow_mock, node};

struct Recording {
    folder: &'static str,
    /// The windows that were stored with expired items. A primary soon moves them on.
    aged: &'static [&'static str],
}

const RECORDINGS: [Recording; 2] = [
    Recording { folder: "v1/states", aged: &["window-expired", "window-half-expired"] },
    Recording { folder: "v2/states", aged: &["window-half-expired"] },
];

/// A server's configuration, the name that it looks for, and the recorded file to give it.
const FILES: [(&str, &str, &str); 3] = [
    ("", "dump.rdb", "dump.rdb"),
    (PLAIN_AOF, "appendonly.aof", "appendonly.aof"),
    (PLAIN_AOF, "appendonly.aof", "rewritten.aof"),
];

/// Settings that differ from those of the recording. Stored data must not depend on them.
const OTHER_DEFAULTS: &str = "INITIAL_SIZE 10 ERROR_RATE 0.2 EXPANSION 0";

/// An RDB file without keys: the version, the end mark, and a checksum of 0, which is not checked.
const EMPTY_RDB: &[u8] = b"REDIS0009\xff\0\0\0\0\0\0\0\0";

impl Recording {
    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(fixture(self.folder).join(name)).unwrap()
    }

    fn values(&self) -> Map<String, Json> {
        serde_json::from_slice(&self.read("filters.json")).unwrap()
    }

    fn load(&self, config: &str, name: &str, file: &str) -> Server {
        Server::new(config, OTHER_DEFAULTS).with_file(name, fixture(self.folder).join(file)).started()
    }

    /// Checks every key against the recording. That finishes the half-loaded ones, and writes to some others.
    fn check(&self, client: &mut Client, source: &str) {
        let values = self.values();
        assert_eq!(client.get::<usize>("DBSIZE"), values.len(), "{source} in {}", self.folder);
        let is_primary = client.stat::<String>("role") == "master";
        for (key, value) in &values {
            let moves_on = is_primary && self.aged.contains(&key.as_str());
            let place = format!("{key} from {source} in {}", self.folder);
            if moves_on {
                wait_until(&format!("{place} has moved on"), || client.digest_of(key) != value["digest"]);
            } else if let Some(digest) = value.get("digest") {
                assert_eq!(client.digest_of(key), *digest, "{place}");
            }
            if value.get("scandump").is_some() {
                check_filter(client, key, value, moves_on, &place);
            }
            for pair in value["answers"].as_array().into_iter().flatten() {
                let line = pair[0].as_str().unwrap();
                assert_eq!(words(&client.get(line)), recorded_words(&pair[1]), "{line}: {place}");
            }
        }
    }
}

fn check_filter(client: &mut Client, key: &str, filter: &Json, moves_on: bool, place: &str) {
    let family = family(filter);
    client.family = family;
    let mut dump = chunks(&filter["scandump"]);
    if let Some(remaining) = filter.get("remaining").map(chunks) {
        let cursor = dump.last().unwrap().0;
        let expected = format!(
            "ERR the filter is only partly loaded; go on with {family}.LOADCHUNK after cursor {cursor}"
        );
        for command in ["EXISTS", "ADD"] {
            assert_eq!(client.error(&format!("{family}.{command} {key} x")), expected, "{place}");
        }
        client.load_chunks(key, &remaining);
        assert_eq!(client.digest_of(key), filter["finished_digest"], "{place}");
        dump.extend(remaining);
    }
    let held = listed(&filter["holds"]);
    assert_eq!(client.present(key, &held), held.len(), "{place}");
    assert_eq!(client.present(key, &listed(&filter["lacks"])), 0, "{place}");
    assert_eq!(client.info::<u64>(key, "ITEMS"), filter["card"], "{place}");

    let today = client.scan_dump(key);
    if moves_on {
        let size = |dump: &Dump| dump.iter().map(|chunk| chunk.1.len()).sum::<usize>();
        wait_until(&format!("{place} has shrunk"), || size(&client.scan_dump(key)) < size(&dump));
        return;
    }
    // A cursor's high bits may tell one dump from another. Loading the copy shows that they are right.
    let positions = |dump: &Dump| dump.iter().map(|it| (it.0 as u32, it.1.clone())).collect::<Vec<_>>();
    assert_eq!(positions(&today), positions(&dump), "{place}");
    client.load_chunks("copy", &today);
    assert_eq!(client.present("copy", &held), held.len(), "{place}");
    client.run("DEL copy");
}

fn family(filter: &Json) -> Family {
    if filter["family"] == "CF" { Family::Cf } else { Family::Bf }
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

/// Servers print one number in different ways, so numbers are printed again here.
fn word(text: String) -> String {
    text.parse::<f64>().map_or(text, |number| number.to_string())
}

fn words(reply: &Value) -> Vec<String> {
    match reply {
        Value::Array(parts) => parts.iter().flat_map(words).collect(),
        Value::Nil => vec!["null".into()],
        other => vec![word(redis::from_redis_value_ref(other).unwrap())],
    }
}

fn recorded_words(reply: &Json) -> Vec<String> {
    match reply {
        Json::Array(parts) => parts.iter().flat_map(recorded_words).collect(),
        Json::String(text) => vec![word(text.clone())],
        other => vec![other.to_string()],
    }
}

#[test]
fn the_rdb_file_and_both_aofs_load_and_are_saved_again() {
    for recording in RECORDINGS {
        for (config, name, file) in FILES {
            recording.check(&mut recording.load(config, name, file).client(), file);

            // A second server, so that the half-loaded filters are saved before they are finished.
            let mut server = recording.load(config, name, file);
            if config.is_empty() {
                server.client().run("SAVE")
            } else {
                server.client().rewrite_aof()
            }
            recording.check(&mut server.restart(), &format!("{file}, saved again"));
        }
    }
}

/// A replica moves no window on by itself, so even the expired ones stay as they were stored.
#[test]
fn a_replica_loads_every_file_bit_for_bit() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let replica =
        format!("replicaof 127.0.0.1 {}\nreplica-read-only no", silent.local_addr().unwrap().port());
    for recording in RECORDINGS {
        for (config, name, file) in FILES {
            recording.check(&mut recording.load(&format!("{config}\n{replica}"), name, file).client(), file);
        }
    }
}

#[test]
fn dump_payloads_are_restored() {
    for recording in RECORDINGS {
        let (_server, mut client) = start_with("", OTHER_DEFAULTS);
        for (key, value) in &recording.values() {
            client.with::<()>(&format!("RESTORE {key} 0"), decode(&value["dump"]));
        }
        recording.check(&mut client, "RESTORE");
    }
}

#[test]
fn chunks_load() {
    for recording in RECORDINGS {
        let (_server, mut client) = start_with("", OTHER_DEFAULTS);
        for (key, value) in &recording.values() {
            client.family = family(value);
            match value.get("scandump") {
                Some(dump) => client.load_chunks(key, &chunks(dump)),
                // Only filters have chunks.
                None => client.with(&format!("RESTORE {key} 0"), decode(&value["dump"])),
            }
        }
        recording.check(&mut client, "LOADCHUNK");
    }
}

/// An AOF that was never rewritten holds the same commands that a primary sends to its replicas.
#[test]
fn a_replica_follows_the_commands_and_the_full_sync_of_a_released_primary() {
    for recording in RECORDINGS {
        let (stream, file) = (recording.read("appendonly.aof"), recording.read("dump.rdb"));
        for format in FORMATS {
            let replica = || node("", &format!("{format} {OTHER_DEFAULTS}"));
            recording.check(&mut follow_mock(&replica(), EMPTY_RDB, &stream), "the stream");
            recording.check(&mut follow_mock(&replica(), &file, &[]), "a full sync");
        }
    }
}
