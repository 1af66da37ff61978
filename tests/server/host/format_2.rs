//! The files in tests/fixtures/v2: small filters in one piece, windows of fingerprints, native CF filters
//! and saved sets.

use std::collections::BTreeMap;
use std::fs;

use sha2::{Digest, Sha256};

use crate::prelude::*;
use crate::program::{User, keys, list};

/// Key, the command that creates it, and its items. Each window's items are in slice 1.
const FILTERS: [(&str, &str, usize); 9] = [
    ("small", "BF.RESERVE small 0.01 100 SEED 1", 80),
    ("small-empty", "BF.RESERVE small-empty 0.01 100 SEED 2", 0),
    ("window-empty", "BF.RESERVE window-empty 0.01 200 SEED 3 WINDOW 4294967295", 0),
    ("window-small", "BF.RESERVE window-small 0.01 200 SEED 4 WINDOW 4294967295", 200),
    ("window-grown", "BF.RESERVE window-grown 0.001 100 SEED 5 WINDOW 4294967295", 600),
    ("window-large", "BF.RESERVE window-large 0.01 10000 SEED 6 WINDOW 4294967295", 3000),
    ("cf-grown", "CF.RESERVE cf-grown 100 SEED 7", 1000),
    ("cf-repeats", "CF.RESERVE cf-repeats 1000 SEED 8", 300),
    ("cf-large", "CF.RESERVE cf-large 10000 SEED 9", 2000),
];

/// Keys that have had only the header of another key's dump.
const HALF_LOADED: [(&str, &str); 2] =
    [("cf-half-loaded", "cf-grown"), ("window-half-loaded", "window-large")];

fn choose_family(client: &mut Client, key: &str) {
    client.family = if key.starts_with("cf") { Family::Cf } else { Family::Bf };
}

fn populate(client: &mut Client) {
    for (key, line, count) in FILTERS {
        choose_family(client, key);
        client.run(line);
        client.add(key, &items(key, 0..count));
    }
    client.add("cf-repeats", &vec!["often".into(); 500]);
    client.add("cf-repeats", &items("cf-repeats", 0..50));
    for (key, source) in HALF_LOADED {
        choose_family(client, key);
        let dump = client.scan_dump(source);
        client.load_chunks(key, &dump[..1]);
    }
}

/// Checks the items, then hashes each filter's dump and digest as stored and after more adds.
fn digests(client: &mut Client) -> String {
    for (key, source) in HALF_LOADED {
        choose_family(client, key);
        assert_contains(client.error(&format!("{}.EXISTS {key} x", client.family)), "only partly loaded");
        let dump = client.scan_dump(source);
        client.load_chunks(key, &dump[1..]);
        assert_eq!(client.digest_of(key), client.digest_of(source));
    }
    assert_eq!(client.get::<u32>("CF.COUNT cf-repeats often"), 500);
    let mut lines = String::new();
    for (key, _, count) in FILTERS {
        choose_family(client, key);
        for stage in ["stored", "grown"] {
            assert_eq!(client.present(key, &items(key, 0..count)), count, "{key}");
            let bytes: Vec<u8> = client.scan_dump(key).into_iter().flat_map(|chunk| chunk.1).collect();
            lines += &format!("{key} {stage} {:x} {}\n", Sha256::digest(bytes), client.digest_of(key));
            client.add(key, &items("later", 0..20_000));
        }
    }
    lines
}

#[test]
fn the_files_of_format_2_load_and_grow_as_they_did() {
    let pinned = fs::read_to_string(fixture("v2/sha256.txt")).unwrap();
    for (config, file) in [("", "dump.rdb"), (PLAIN_AOF, "appendonly.aof")] {
        let server = Server::new(config, "INITIAL_SIZE 10 ERROR_RATE 0.2 EXPANSION 0");
        let server = server.with_file(file, fixture("v2").join(file)).started();
        assert_eq!(digests(&mut server.client()), pinned, "{file}");
    }
    let (_server, mut client) = start();
    populate(&mut client);
    assert_eq!(digests(&mut client), pinned);
}

#[test]
fn saved_sets_give_their_answers_from_the_file_and_from_a_server() {
    let read = |name: &str| fs::read(fixture("v2/states/sets").join(name)).unwrap();
    let sets: BTreeMap<String, Vec<usize>> = serde_json::from_slice(&read("false_positives.json")).unwrap();
    assert_eq!(sets.len(), 6);
    for (name, false_positives) in sets {
        let (server, mut client) = start();
        let user = User::of(&server);
        user.write("f.bloom", read(&format!("{name}.bloom"))).write("more", list("more", 0..2000));
        user.write("asked", list("a", 0..300) + &list("absent", 0..3000)).write("members", list("a", 0..300));
        let mut expected = list("a", 0..300);
        expected.extend(false_positives.iter().map(|number| format!("absent:{number}\n")));

        user.run("restore f f.bloom");
        client.family = if name.ends_with("deletable") { Family::Cf } else { Family::Bf };
        for key in keys(&mut client) {
            assert_eq!(client.info::<String>(&key, "FORMAT") == "redisbloom", name.starts_with("redisbloom"));
        }
        for place in ["", " --file f.bloom"] {
            assert_eq!(user.output(&format!("check f asked{place}")), expected, "{name}{place}");
            user.run(&format!("add f more{place}"));
            for list in ["members", "more"] {
                assert_eq!(user.output(&format!("check f {list} --absent{place}")), "", "{name}{place}");
            }
        }
    }
}
