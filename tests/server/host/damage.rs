use crate::commands::bf::redisbloom::recorded_dump;
use crate::prelude::*;

/// A DUMP payload with its checksum made right again, so that it reaches the module.
pub fn sealed(mut payload: Vec<u8>) -> Vec<u8> {
    let (covered, checksum) = payload.split_last_chunk_mut().unwrap();
    *checksum = crc::Crc::<u64>::new(&crc::CRC_64_REDIS).checksum(covered).to_le_bytes();
    payload
}

/// Restores cut and altered payloads of `f`, the only filter. Runs `calls` on each one that loads, as
/// the key `altered`.
pub fn assert_damage_does_no_harm(client: &mut Client, members: &[String], calls: &str) {
    let native = client.info::<String>("f", "FORMAT") == "native";
    let payload: Vec<u8> = client.get("DUMP f");
    let (value, footer) = payload.split_at(payload.len() - 10);
    // The first ten bytes are the server's: the type and its id.
    // With just two bytes cut, the server takes its own footer for the value's last byte and end
    // mark, and only a checksum can tell.
    let ends_in_bits = !native && client.family.to_string() == "CF";
    for len in (10..value.len()).filter(|&len| !ends_in_bits || len + 2 != value.len()) {
        assert_contains(
            client.error_with("RESTORE cut 0", sealed([&value[..len], footer].concat())),
            "Bad data format",
        );
    }
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..rounds(1500, 100_000) {
        let mut altered = payload.clone();
        altered[random.usize(10..value.len())] ^= random.u8(1..);
        if client.reply("RESTORE altered 0", sealed(altered)) == Value::Okay {
            // RedisBloom's format has no checksum, so damage to its bits cannot be seen.
            assert!(!native || client.present("altered", members) == 100);
            client.run(&format!("{calls}; DEL altered"));
        }
    }
    assert_eq!(
        (client.stat::<u8>("bf_filters"), client.stat("bf_bytes")),
        (1, client.info::<u64>("f", "SIZE"))
    );
    assert!(client.stat::<u64>("used_memory") < 5 << 20);
}

#[test]
fn cut_or_altered_payloads_get_an_error_or_a_working_filter_and_leak_nothing() {
    for (format, options) in [(FORMATS[0], ""), (FORMATS[0], "WINDOW 9999"), (FORMATS[1], "")] {
        let (_server, mut client) = start_with("loglevel warning\nrdbcompression no", format);
        client.run(&format!("BF.RESERVE f 0.01 20 {options}"));
        let members = items("x", 0..100);
        client.add("f", &members);
        assert_damage_does_no_harm(&mut client, &members, "BF.MEXISTS altered a b; BF.DEBUG altered");
    }
}

#[test]
fn impossible_redisbloom_headers_are_refused_with_the_cause() {
    let (_server, mut client) = start();
    let header = recorded_dump("8.8.0", "reserved").remove(0).1;
    for (at, bytes, cause) in [
        (0, &1u64.to_le_bytes()[..], "item counts"),
        (8, &u32::MAX.to_le_bytes(), "bad data"),
        (12, &0xFFu32.to_le_bytes(), "unknown options"),
        (16, &0u32.to_le_bytes(), "expansion"),
        (20, &(1u64 << 40).to_le_bytes(), "bytes and bits disagree"),
        (20, &0u64.to_le_bytes(), "bytes and bits disagree"),
        (28, &0u64.to_le_bytes(), "size does not fit"),
        (28, &u64::MAX.to_le_bytes(), "size does not fit"),
        (36, &u64::MAX.to_le_bytes(), "more items than its capacity"),
        (44, &f64::NAN.to_le_bytes(), "error rate is out of range"),
        (52, &f64::INFINITY.to_le_bytes(), "number of hashes"),
        (60, &4_000_000_000u32.to_le_bytes(), "number of hashes"),
        (60, &12u32.to_le_bytes(), "number of hashes"),
        (28, &79_103u64.to_le_bytes(), "bytes and bits disagree"),
        (60, &0u32.to_le_bytes(), "number of hashes"),
        (64, &0u64.to_le_bytes(), "size does not fit"),
        (72, &[200], "size does not fit"),
    ] {
        let mut altered = header.clone();
        altered[at..][..bytes.len()].copy_from_slice(bytes);
        assert_contains(client.error_with("BF.LOADCHUNK f 1", altered), cause);
    }
    assert_eq!(client.get::<u8>("DBSIZE"), 0);
}

#[test]
fn a_damaged_rdb_file_stops_the_start_with_the_cause_in_the_log() {
    // A small filter is stored in one piece, with its bits in the header.
    for (capacity, part) in [(100, "header"), (10_000, "chunk")] {
        let mut server = Server::start("rdbchecksum no\nrdbcompression no");
        server.client().run(&format!("BF.INSERT f CAPACITY {capacity} ITEMS x; SAVE"));
        server.stop();
        let mut file = std::fs::read(server.path("dump.rdb")).unwrap();
        let in_the_bits = file.len() - 100;
        file[in_the_bits] ^= 1;
        std::fs::write(server.path("dump.rdb"), file).unwrap();
        assert_contains(server.try_launch().unwrap_err(), format!("the {part}'s checksum is wrong"));
    }
}
