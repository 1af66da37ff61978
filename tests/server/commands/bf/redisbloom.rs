//! What RedisBloom stored, from the recordings in tests/fixtures/redisbloom.

use serde_json::{Map, Value as Json};
use sha2::{Digest, Sha256};

use crate::commands::recording::chunks;
use crate::host::aof::command;
use crate::prelude::*;
use crate::topology::{MockPrimary, catch_up, node};

const RELEASES: [&str; 3] = ["1.1.1", "2.2.18", "8.8.0"];

fn recorded(release: &str) -> Map<String, Json> {
    serde_json::from_slice(&std::fs::read(fixture(&format!("redisbloom/{release}/filters.json"))).unwrap())
        .unwrap()
}

pub fn recorded_dump(release: &str, key: &str) -> Dump {
    chunks(&recorded(release)[key])
}

fn added(filter: &Json) -> usize {
    filter["added"].as_u64().unwrap() as usize
}

/// Checks every answer that the recording has, then grows the filters to check their bits.
fn assert_as_recorded(client: &mut Client, release: &str) {
    for (key, filter) in &recorded(release) {
        assert_eq!(client.present(key, &items(key, 0..added(filter))), added(filter));
        let answers: Vec<bool> = client.with(&format!("BF.MEXISTS {key}"), items("absent", 0..20_000));
        let wrong: Vec<_> = (0..20_000).filter(|&number| answers[number]).collect();
        assert_eq!(Json::from(wrong), filter["false_positives"], "{release} {key}");
        assert_eq!(
            Json::from(client.with::<Vec<String>>("BF.DEBUG", key)),
            filter["debug"],
            "{release} {key}"
        );
        assert_eq!(
            (client.info(key, "FORMAT"), client.with("TYPE", key)),
            ("redisbloom".to_owned(), "MBbloom--".to_owned())
        );
        if release != "1.1.1" {
            assert_eq!(client.scan_dump(key), recorded_dump(release, key), "{release} {key}");
        }
        if filter["reserve"].as_str().is_none_or(|arguments| !arguments.contains("NONSCALING")) {
            client.add(key, &items(key, added(filter)..20_000));
            assert_eq!(client.present(key, &items(key, 0..20_000)), 20_000);
        }
        if let Some(digest) = filter.get("sha256_at_20000") {
            let bytes: Vec<u8> = client.scan_dump(key).into_iter().flat_map(|chunk| chunk.1).collect();
            assert_eq!(format!("{:x}", Sha256::digest(bytes)), digest.as_str().unwrap(), "{key}");
        }
    }
}

#[test]
fn rdb_files_and_aofs_of_every_release_load_and_are_saved_again() {
    for release in RELEASES {
        for (config, file) in [("", "dump.rdb"), (PLAIN_AOF, "appendonly.aof")] {
            if (release, file) == ("8.8.0", "dump.rdb") && !at_least(8, 8) {
                continue;
            }
            let mut server = Server::new(config, "")
                .with_file(file, fixture("redisbloom").join(release).join(file))
                .started();
            if config.is_empty() {
                server.client().run("SAVE")
            } else {
                server.client().rewrite_aof()
            }
            assert_as_recorded(&mut server.restart(), release);
        }
    }
}

#[test]
fn chunks_load_wherever_they_are_cut() {
    let (_server, mut client) = start();
    for release in RELEASES {
        for size in [7, 1000, 1 << 20] {
            for key in recorded(release).keys() {
                let dump = recorded_dump(release, key);
                let bytes: Vec<u8> = dump[1..].iter().flat_map(|chunk| chunk.1.clone()).collect();
                let cut = bytes
                    .chunks(size)
                    .enumerate()
                    .map(|(index, part)| ((1 + index * size + part.len()) as u64, part.to_vec()));
                client.load_chunks(key, &dump[..1].iter().cloned().chain(cut).collect::<Dump>());
            }
            assert_as_recorded(&mut client, release);
            client.run("FLUSHALL");
        }
    }
}

#[test]
fn the_header_of_early_2_2_loads() {
    let (_server, mut client) = start();
    let mut dump = recorded_dump("2.2.18", "reserved");
    // Its capacity has four bytes, not eight.
    dump[0].1.drain(68..72);
    client.load_chunks("reserved", &dump);
    assert_eq!(client.scan_dump("reserved"), recorded_dump("2.2.18", "reserved"));
}

#[test]
fn new_filters_in_its_format_are_bit_for_bit_redisblooms() {
    let (_server, mut client) = start_with("", "FORMAT redisbloom");
    for (key, filter) in &recorded("8.8.0") {
        if let Some(arguments) = filter["reserve"].as_str() {
            client.run(&format!("BF.RESERVE {key} {arguments}"));
        }
        client.add(key, &items(key, 0..added(filter)));
    }
    // A DUMP payload is a type byte, the value, and ten bytes of version and checksum.
    let file = std::fs::read(fixture("redisbloom/8.8.0/dump.rdb")).unwrap();
    client.run("CONFIG SET rdbcompression yes");
    let payload: Vec<u8> = client.get("DUMP fixed");
    assert!(memchr::memmem::find(&file, &payload[1..payload.len() - 10]).is_some());
    assert_as_recorded(&mut client, "8.8.0");
    for line in [
        "BF.RESERVE k 0.1 9 SEED 1",
        "BF.RESERVE k 0.1 9 WINDOW 1",
        "BF.MERGE k grown",
        "BF.MERGE grown grown",
    ] {
        assert_contains(client.error(line), "needs the native format");
    }
}

#[test]
fn data_that_cannot_be_read_is_refused_by_name() {
    let (server, mut client) = start_with("", "FORMAT redisbloom");
    let mut header = recorded_dump("1.1.1", "grown").remove(0);
    header.1[12] = 0;
    assert_contains(client.error_with("BF.LOADCHUNK old", header), "32-bit hash");

    client.run("BF.ADD f x");
    let mut payload: Vec<u8> = client.get("DUMP f");
    // The encoding is in the low bits of the type's id.
    payload[9] += 1;
    assert_contains(
        client.error_with("RESTORE later 0", crate::host::damage::sealed(payload)),
        "Bad data format",
    );
    assert_contains(server.log(), "stored in encoding 5");
}

/// Plays a RedisBloom primary: a full sync with a recorded file, then `commands` as they were typed.
pub fn follow_redisbloom(replica: &Server, commands: &[String]) -> Client {
    let file = std::fs::read(fixture("redisbloom/2.2.18/dump.rdb")).unwrap();
    let pack =
        |line: &String| redis::Cmd::new().arg(line.split(' ').collect::<Vec<_>>()).get_packed_command();
    crate::topology::follow_mock(replica, &file, &commands.iter().flat_map(pack).collect::<Vec<_>>())
}

#[test]
fn a_replica_of_redisbloom_can_be_promoted_with_no_item_lost() {
    let all = |key: &str, count| format!("{key} {}", items(key, 0..count).join(" "));
    // RedisBloom 8.8.0 takes 1,002 of these items, and sends on the whole of a refused batch.
    let commands = [
        "BF.RESERVE full 0.01 1000 NONSCALING".into(),
        format!("BF.MADD {}", all("full", 1100)),
        format!("BF.MADD {}", all("defaults", 3000)),
        "BF.RESERVE typo 1e-30 10 NONSCALNG".into(),
        format!("BF.MADD {}", all("typo", 100)),
        format!("BF.INSERT guessed CAP 5 {}", all("guessed", 100).replacen("guessed", "I", 1)),
        format!("BF.MADD {}", all("grown", 5000)),
        "BF.RESERVE ignored 0.01 10 0 WINDOW 1".into(),
        format!("BF.MADD {}", all("ignored", 100)),
    ];
    for format in FORMATS {
        let digests = [(); 2].map(|()| {
            let replica = node("", &format!("{format} EXPANSION 0"));
            let mut client = follow_redisbloom(&replica, &commands);
            for (key, count) in [
                ("full", 1002),
                ("defaults", 3000),
                ("typo", 100),
                ("ignored", 100),
                ("guessed", 100),
                ("grown", 5000),
            ] {
                assert_eq!(client.present(key, &items(key, 0..count)), count, "{key}, {format}");
            }
            assert!(client.present("full", &items("absent", 0..50_000)) <= allowed(0.011, 50_000));
            client.digest()
        });
        assert_eq!(digests[0], digests[1], "two replicas of one primary must agree");
    }
}

#[test]
fn a_promoted_and_restarted_replica_loses_no_add_on_its_own_replica_with_other_settings() {
    let file = std::fs::read(fixture("redisbloom/2.2.18/dump.rdb")).unwrap();
    for format in FORMATS {
        let (mut heir, last) =
            (node("repl-ping-replica-period 3600", &format!("{format} ERROR_RATE 0.2")), node("", format));
        // Each server creates the filter from RedisBloom's command, with its own error rate.
        let mut primary = MockPrimary::lead(&heir, &file);
        last.client().run(&format!("REPLICAOF 127.0.0.1 {}", heir.port));
        wait_until("the replica has synced", || last.client().stat::<String>("master_link_status") == "up");
        primary.send(&command("BF.MADD f", items("old", 0..90)).get_packed_command());
        wait_until("the filter has arrived", || last.client().get::<bool>("EXISTS f"));
        heir.client().run("REPLICAOF NO ONE");
        wait_until("the replica has the new history", || {
            last.client().stat::<String>("master_replid") == heir.client().stat::<String>("master_replid")
        });
        catch_up(&last, &heir);
        heir.client().wait_for_children();
        heir.client().run("SAVE");
        heir.kill();
        heir.launch();
        let mut client = heir.client();
        wait_until("the replica is back", || client.stat::<u8>("connected_slaves") == 1);
        catch_up(&last, &heir);
        // Redis 6.2 forgets a primary's history when it restarts.
        assert_eq!(client.stat::<u8>("sync_partial_ok"), u8::from(at_least(7, 0)));

        let members = items("new", 0..2000);
        let new = members.iter().filter(|&item| client.with::<bool>("BF.ADD f", item)).count();
        assert!(new < members.len(), "no item looked present");
        catch_up(&last, &heir);
        assert_eq!(last.client().present("f", &members), members.len(), "{format}");
    }
}
