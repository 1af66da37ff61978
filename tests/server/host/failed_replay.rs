//! A write from the primary or the AOF that fails stops the server. If the server went on, its
//! filters would answer "absent" for items that were added.

use std::process::Command;

use crate::host::aof::command;
use crate::host::damage::sealed;
use crate::prelude::*;
use crate::topology::{catch_up, follow};

/// A capacity that takes about 136 MB.
const LARGE: u64 = 100_000_000;
pub const NO_MEMORY: &str = "not enough memory";

/// A primary, and a replica that can map little more memory once it has run `setup`.
pub fn primary_and_cramped_replica(
    load_arguments: &str,
    replica_config: &str,
    setup: &str,
) -> (Server, Server) {
    // `topology::node` would have the server itself panic at a failed write.
    let primary = Server::new("repl-diskless-sync-delay 0", load_arguments).with_port().started();
    let replica = Server::start(replica_config);
    follow(&replica, &primary);
    primary.client().run(setup);
    catch_up(&replica, &primary);
    let limit = format!("--as={}", replica.memory("VmSize") + (48 << 20));
    assert!(
        Command::new("prlimit")
            .arg(format!("--pid={}", replica.pid()))
            .arg(limit)
            .status()
            .unwrap()
            .success()
    );
    (primary, replica)
}

#[track_caller]
pub fn assert_stopped(server: &mut Server, cause: &str) {
    let log = server.log();
    assert_eq!(server.exit_status().and_then(|status| status.code()), Some(1));
    assert!(!log.contains("BUG REPORT"), "the server crashed");
    assert!(
        log.lines().any(|line| line.contains("stopping") && line.contains(cause)),
        "no line names {cause:?}"
    );
}

/// Checks that the replica stops before it runs the primary's next write.
#[track_caller]
pub fn assert_replica_stops(replica: &mut Server, primary: &Server, cause: &str) {
    primary.client().run("SET later write");
    wait_until("the replica stops", || {
        let reply =
            Client::connect(&replica.url(2)).and_then(|mut client| client.try_reply("EXISTS", "later"));
        assert!(!matches!(reply, Ok(Value::Int(1))), "the replica went on after a failed write");
        replica.exit_status().is_some()
    });
    assert_stopped(replica, cause);
}

#[track_caller]
pub fn assert_aof_stops_the_start(commands: &[redis::Cmd], cause: &str) {
    let mut server = Server::new(PLAIN_AOF, "").with_aof(commands);
    assert!(server.try_launch().is_err(), "the server started after a failed write");
    assert_stopped(&mut server, cause.trim_start_matches("ERR "));
}

/// The DUMP payload of a native filter, with one of the filter's bits flipped.
fn damaged_payload(capacity: u64) -> Vec<u8> {
    let (_server, mut client) = start_with("rdbcompression no", "");
    client.run(&format!("BF.RESERVE f 0.01 {capacity} SEED 1; BF.ADD f x"));
    let mut payload: Vec<u8> = client.get("DUMP f");
    let middle = payload.len() / 2;
    payload[middle] ^= 1;
    sealed(payload)
}

#[test]
fn a_replica_that_cannot_grow_a_filter_stops() {
    for format in FORMATS {
        for add in ["BF.MADD f", "BF.INSERT f NOCREATE ITEMS", "BF.BULKADD f LINES"] {
            let (primary, mut replica) =
                primary_and_cramped_replica(format, "", "BF.RESERVE f 0.01 3000 EXPANSION 32768");
            let members = items("x", 0..3300);
            primary
                .client()
                .with::<()>(add, if add.ends_with("LINES") { vec![members.join("\n")] } else { members });
            assert_replica_stops(&mut replica, &primary, NO_MEMORY);
        }
    }
}

#[test]
fn a_replica_that_cannot_create_a_filter_stops() {
    let (reserve, insert) =
        (format!("BF.RESERVE f 0.01 {LARGE}"), format!("BF.INSERT f CAPACITY {LARGE} ITEMS x"));
    for format in FORMATS {
        for line in [&reserve, &insert, "BF.ADD f x", "BF.BULKADD f LINES x"] {
            let (primary, mut replica) =
                primary_and_cramped_replica(&format!("{format} INITIAL_SIZE {LARGE}"), "", "PING");
            primary.client().run(line);
            assert_replica_stops(&mut replica, &primary, NO_MEMORY);
        }
    }
}

#[test]
fn a_replica_that_cannot_merge_stops() {
    // At this rate a window is made of Bloom filters, and starts with a quarter of its capacity.
    for arguments in [format!("0.01 {LARGE}"), format!("1e-13 {LARGE} WINDOW 9999")] {
        let setup = format!("BF.RESERVE f {arguments}; BF.ADD f x");
        let (primary, mut replica) = primary_and_cramped_replica("", "", &setup);
        primary.client().run("BF.MERGE union f");
        assert_replica_stops(&mut replica, &primary, NO_MEMORY);
    }
}

/// A window takes memory only for its entries, so it takes many unions of a full one to run out.
#[test]
fn a_replica_that_cannot_merge_full_windows_stops() {
    let (primary, mut replica) =
        primary_and_cramped_replica("", "", "BF.RESERVE f 1e-11 1000000 WINDOW 9999");
    let mut client = primary.client();
    client.add("f", &items("x", 0..1_000_000));
    catch_up(&replica, &primary);
    for union in 0..(160 << 20) / client.info::<u64>("f", "SIZE") {
        client.run(&format!("BF.MERGE union{union} f"));
    }
    if at_least(7, 0) {
        return assert_replica_stops(&mut replica, &primary, NO_MEMORY);
    }
    // Redis 6.2 gives a module no small allocation that can fail. It stops by itself.
    wait_until("the replica stops", || replica.exit_status().is_some());
    assert_contains(replica.log(), "Out Of Memory");
}

#[test]
fn a_replica_that_cannot_copy_a_filter_stops() {
    for (format, config) in [(FORMATS[0], ""), (FORMATS[1], ""), (FORMATS[0], "replica-read-only no")] {
        let setup = format!("BF.RESERVE f 0.01 {LARGE}; BF.ADD f x");
        let (primary, mut replica) = primary_and_cramped_replica(format, config, &setup);
        primary.client().run("COPY f copy");
        assert_replica_stops(&mut replica, &primary, NO_MEMORY);
    }
}

#[test]
fn a_replica_that_cannot_restore_a_filter_stops() {
    // In RedisBloom's format the server allocates the layer, and does not tell the module why it failed.
    for (format, cause) in [(FORMATS[0], NO_MEMORY), (FORMATS[1], "")] {
        let (_source, mut client) = start_with("", format);
        client.run(&format!("BF.RESERVE f 0.01 {LARGE}; BF.ADD f x"));
        let payload: Vec<u8> = client.get("DUMP f");
        for config in ["", "replica-read-only no"] {
            let (primary, mut replica) = primary_and_cramped_replica(format, config, "PING");
            primary.client().with::<()>("RESTORE f 0", &payload);
            assert_replica_stops(&mut replica, &primary, cause);
        }
    }
}

#[test]
fn a_writable_replica_stops_for_its_primarys_failed_write_but_not_for_a_clients() {
    let setup = format!("BF.RESERVE f 0.01 {LARGE}; BF.ADD f x");
    let (primary, mut replica) = primary_and_cramped_replica("", "replica-read-only no", &setup);
    let mut client = replica.client();
    assert_contains(client.error_with("RESTORE mine 0", damaged_payload(1000)), "Bad data format");
    assert_contains(client.error("COPY f mine"), "failed to copy");
    assert_contains(client.error(&format!("BF.RESERVE mine 0.01 {LARGE}")), NO_MEMORY);
    assert_contains(client.error("BF.MERGE mine f"), NO_MEMORY);
    assert_contains(client.error("BF.LOADCHUNK mine 1 nonsense"), "bad data");
    assert_contains(client.error("BF.INSERT mine NOCREATE ITEMS x"), "not found");
    assert!(client.get::<bool>("BF.EXISTS f x"));

    primary.client().run(&format!("BF.RESERVE other 0.01 {LARGE}"));
    assert_replica_stops(&mut replica, &primary, NO_MEMORY);
}

/// Flips a bit in one piece of a filter's dump, and starts a server on an AOF of the pieces.
fn assert_flipped_bit_stops_the_start(format: &str, piece: usize, byte: usize) {
    let (_server, mut client) = start_with("", format);
    client.run(if format == FORMATS[0] { "BF.RESERVE f 0.01 1000 SEED 1" } else { "BF.RESERVE f 0.01 1000" });
    client.add("f", &items("x", 0..500));
    let mut dump = client.scan_dump("f");
    dump[piece].1[byte] ^= 1;
    client.load_chunks("copy", &dump[..piece]);
    let cause = client.error_with("BF.LOADCHUNK copy", &dump[piece]);

    let mut commands: Vec<_> = dump.iter().map(|chunk| command("BF.LOADCHUNK f", chunk)).collect();
    commands.push(command("BF.ADD f", "later"));
    assert_aof_stops_the_start(&commands, &cause);
}

#[test]
fn a_flipped_bit_in_a_header_in_the_aof_stops_the_start() {
    for format in FORMATS {
        assert_flipped_bit_stops_the_start(format, 0, 20);
    }
}

/// RedisBloom's format has no checksum, so damage to its bits cannot be seen.
#[test]
fn a_flipped_bit_in_a_chunk_in_the_aof_stops_the_start() {
    assert_flipped_bit_stops_the_start(FORMATS[0], 1, 100);
}

#[test]
fn a_damaged_restore_in_the_aof_stops_the_start() {
    // A small filter is stored in one piece, with its bits in the header.
    for (capacity, part) in [(1000, "header"), (10_000, "chunk")] {
        let commands = [command("RESTORE f 0", damaged_payload(capacity)), command("BF.ADD f", "later")];
        assert_aof_stops_the_start(&commands, &format!("the {part}'s checksum is wrong"));
    }
}

#[test]
fn any_other_failed_write_in_the_aof_stops_the_start() {
    for (line, cause) in [
        ("BF.MERGE f missing", "a source key does not exist"),
        ("BF.BULKADD f WIDTH 2 abc", "WIDTH 2 does not divide"),
        ("BF.APPLY f HEADER nonsense ITEMS x", "bad data"),
        ("BF.ADD text x", "wrong kind of value"),
    ] {
        assert_aof_stops_the_start(&[command("SET text", "value"), command(line, None::<u8>)], cause);
    }
}

#[test]
fn a_replica_that_rejects_a_write_for_its_own_maxmemory_stops() {
    let primary = Server::new("repl-diskless-sync-delay 0", "").with_port().started();
    let mut replica = Server::new("replica-ignore-maxmemory no\nmaxmemory 8mb", "").with_port().started();
    follow(&replica, &primary);
    primary.client().run("BF.RESERVE f 0.01 100; SETRANGE big 9000000 x; BF.ADD f a");
    wait_until("the replica stops", || replica.exit_status().is_some());
    assert_stopped(&mut replica, "over its maxmemory");
}

#[test]
fn a_creation_from_the_primary_replaces_a_writable_replicas_own_filter() {
    let (primary, replica) =
        (crate::topology::node("", ""), crate::topology::node("replica-read-only no", ""));
    follow(&replica, &primary);
    replica.client().run("BF.ADD f local");
    primary.client().run("BF.RESERVE f 0.001 500; BF.ADD f a");
    crate::topology::assert_same(&replica, &primary);
}

#[test]
fn a_damaged_option_of_a_creating_add_stops_the_start() {
    for options in
        ["CAPACITX 500 ERROR 1e-2 EXPANSION 2 SEED 5", "CAPACITY 500 ERROR 1e-2 EXPANSION 2 SEEE 5"]
    {
        let insert = command(&format!("BF.INSERT f {options} ITEMS"), "a");
        assert_aof_stops_the_start(&[insert], "Unknown argument");
    }
}
