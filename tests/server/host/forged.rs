//! Stored values with true checksums and extreme fields. Each is refused, or it can be loaded again.

use bloomline::sketch::filter::dump::Dump as _;
use bloomline::sketch::filter::params::Params;
use bloomline::sketch::stored::{RdbType, RdbWriter};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::damage::sealed;
use crate::prelude::*;
use crate::sealing::{Sealer, reseal_header};
use crate::world::World;

/// Where a native header has its capacity, a CF header its shards, and a window's header its slice.
const CAPACITY_AT: usize = 24;
const SHARDS_AT: usize = 32;
const SLICE_AT: usize = 42;
/// The last slice of `WINDOW 1`.
const LAST_SLICE: u64 = i64::MAX as u64 / 250;

/// The payload of a RESTORE.
struct Payload(Vec<u8>);

impl Payload {
    fn of(rdb_type: RdbType, write: impl FnOnce(&mut dyn RdbWriter)) -> Vec<u8> {
        const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
        let digit = |byte| DIGITS.iter().position(|digit| digit == byte).unwrap() as u64;
        let name = rdb_type.name.to_bytes().iter().fold(0, |id, byte| id << 6 | digit(byte));
        let mut payload = Self(Vec::new());
        payload.tagged(7, name << 10 | rdb_type.encoding);
        write(&mut payload);
        sealed([&payload.0[..], &[0, 9, 0], &[0; 8]].concat())
    }

    /// `end` is 0 for a whole filter, and 1 for a half-loaded one.
    fn of_dump(family: Family, dump: &[(u64, Vec<u8>)], end: u64) -> Vec<u8> {
        let name = if family == Family::Bf { c"bloomline" } else { c"bloomlnCF" };
        Self::of(RdbType { name, encoding: 1 }, |out| {
            out.bytes(&dump[0].1);
            for (cursor, chunk) in &dump[1..] {
                out.unsigned(*cursor);
                out.bytes(chunk);
            }
            out.unsigned(end);
        })
    }

    fn tagged(&mut self, tag: u8, number: u64) {
        self.0.extend([tag, 0x81].into_iter().chain(number.to_be_bytes()));
    }
}

impl RdbWriter for Payload {
    fn unsigned(&mut self, value: u64) {
        self.tagged(2, value);
    }

    fn double(&mut self, value: f64) {
        self.0.extend([4].into_iter().chain(value.to_le_bytes()));
    }

    fn bytes(&mut self, value: &[u8]) {
        self.tagged(5, value.len() as u64);
        self.0.extend(value);
    }
}

fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(*bytes[at..].first_chunk().unwrap())
}

fn set_word(bytes: &mut [u8], at: usize, value: u64) {
    bytes[at..][..8].copy_from_slice(&value.to_le_bytes());
}

/// The data is the same after a rewritten AOF and an RDB file are loaded. The server has [`PLAIN_AOF`].
fn assert_loads_again(server: &mut Server) -> Client {
    let digest = server.client().digest();
    server.client().rewrite_aof();
    let mut client = server.restart();
    client.run("DEBUG RELOAD");
    assert_eq!(client.digest(), digest);
    client
}

#[test]
fn no_bit_of_a_shards_span_makes_a_window_that_does_not_load_again() {
    let (mut server, mut client) = start_with(PLAIN_AOF, "");
    client.run("BF.INSERT f WINDOW 100000 ITEMS a");
    let dump = client.scan_dump("f");
    let sealer = Sealer::of(&dump[0].1).unwrap();
    let mut accepted = Vec::new();
    // The lower bits make windows that expire at once.
    for bit in 30..64 {
        let mut forged = dump.clone();
        let (cursor, chunk) = &mut forged[1];
        let span_at = chunk.len() - 16;
        chunk[span_at + bit / 8] |= 1 << (bit % 8);
        sealer.reseal(*cursor, chunk);
        if client.reply(&format!("RESTORE {bit} 0"), Payload::of_dump(Family::Bf, &forged, 0)) == Value::Okay
        {
            accepted.push(bit);
        } else {
            client.load_chunks("half", &forged[..1]);
            assert_contains(client.error_with("BF.LOADCHUNK half", &forged[1]), "time of an entry");
        }
    }
    // A slice of this window is 25 million milliseconds, and the span has 8 times the slice.
    assert_eq!(accepted, Vec::from_iter(30..=41));
    client.load_chunks("half", &dump[1..]);
    assert!(assert_loads_again(&mut server).get::<bool>("BF.EXISTS half a"));
}

#[test]
fn a_window_in_its_last_slice_takes_items_and_loads_again() {
    let (mut server, mut client) = start_with(PLAIN_AOF, "");
    client.run("BF.RESERVE empty 0.01 100 WINDOW 1");
    let mut header = client.scan_dump("empty").remove(0);
    set_word(&mut header.1, SLICE_AT, LAST_SLICE);
    reseal_header(&mut header.1);
    client.load_chunks("f", &[header]);
    client.run("DEL empty; BF.ADD f a");
    assert!(assert_loads_again(&mut server).get::<bool>("BF.EXISTS f a"));
}

/// Each round fills one shard, after the entries of the last round have expired in another.
#[test]
fn a_window_loads_again_however_many_expired_entries_wait_for_a_sweep() {
    let world = World::default();
    let params = Params { capacity: 20_000, window: 1.try_into().ok(), seed: Some(1), ..Params::DEFAULT };
    let mut window = world.create(params);
    let Some(Sealer::Window { shards, limit, .. }) = Sealer::of(&window.header()) else { panic!() };
    let shard_of = |number: &u64| {
        (xxh3_128_with_seed(&number.to_le_bytes(), 1) / (u128::MAX / u128::from(shards))) as u64
    };
    assert!(shards >= 3);
    for shard in 0..3 {
        world.now.set(i64::MAX as u64 / 2 + shard * 2000);
        world.add(&mut window, (0..).filter(|number| shard_of(number) == shard).take(limit as usize));
    }
    let chunks = window.chunks().map(|chunk| (chunk.cursor, chunk.data.into_owned()));
    let dump: Dump = [(1, window.header())].into_iter().chain(chunks).collect();
    let (mut server, mut client) = start_with(PLAIN_AOF, "");
    client.load_chunks("f", &dump);
    assert_eq!(assert_loads_again(&mut server).get::<u64>("BF.CARD f"), window.counts(&world).items);
}

#[test]
fn a_header_is_refused_if_a_new_filter_of_its_capacity_would_be() {
    for (family, reserve) in
        [(Family::Cf, "CF.RESERVE f {}"), (Family::Bf, "BF.RESERVE f 0.01 {} WINDOW 999")]
    {
        let (_server, mut client) = start_with("maxmemory 60mb", "");
        client.family = family;
        assert_contains(client.error(&reserve.replace("{}", "1000000000")), "OOM");
        client.run(&reserve.replace("{}", "1000000"));
        let empty = client.scan_dump("f").remove(0);
        client.add("f", &items("x", 0..1));
        for (mut header, end) in [(empty, 0), (client.scan_dump("f").remove(0), 1)] {
            for at in [CAPACITY_AT, SHARDS_AT].into_iter().take(if family == Family::Cf { 2 } else { 1 }) {
                let larger = word(&header.1, at) * 1000;
                set_word(&mut header.1, at, larger);
            }
            reseal_header(&mut header.1);
            assert_contains(client.error_with(&format!("{family}.LOADCHUNK g"), &header), "OOM");
            let payload = Payload::of_dump(family, &[header], end);
            assert_contains(client.error_with("RESTORE g 0", payload), "Bad data format");
        }
        assert_eq!(client.stat::<u8>("bf_refusals_memory"), 5);
    }
}

#[test]
fn a_chunk_cannot_claim_layers_that_the_server_has_no_room_to_reach() {
    for (family, insert) in [(Family::Cf, "CF.INSERT f"), (Family::Bf, "BF.INSERT f WINDOW 999")] {
        let (_server, mut client) = start_with("maxmemory 100mb", "");
        client.family = family;
        client.run(&format!("{insert} CAPACITY 4000 ERROR 0.25 ITEMS a"));
        let dump = client.scan_dump("f");
        let (sealer, first) = (Sealer::of(&dump[0].1).unwrap(), word(&dump[1].1, 0));
        assert_eq!(first, 1);
        // Six layers, of which the fifth holds over 250 million items. The chunk has one empty shard.
        let shards = 1 + (0..5).map(|depth| 8 * 16u64.pow(depth)).sum::<u64>();
        let mut chunk = [&shards.to_le_bytes()[..], &[1], &[0; 12]].concat();
        sealer.reseal(shards + 1, &mut chunk);
        client.load_chunks("g", &dump[..1]);
        assert_contains(client.error_with(&format!("{family}.LOADCHUNK g"), (shards + 1, chunk)), "OOM");
        client.load_chunks("g", &dump[1..]);
        assert_eq!(client.digest_of("g"), client.digest_of("f"));
    }
}

/// A filter in RedisBloom's format. Each layer is a capacity, an error rate, the bits and a count.
fn redisbloom_payload(layers: &[(u64, f64, &[u8], u64)]) -> Vec<u8> {
    Payload::of(RdbType { name: c"MBbloom--", encoding: 4 }, |out| {
        let items = layers.iter().map(|layer| layer.3).sum();
        [items, layers.len() as u64, 5, 2].into_iter().for_each(|field| out.unsigned(field));
        for &(capacity, error, bits, items) in layers {
            let bits_per_item = -error.ln() / 2f64.ln().powi(2);
            out.unsigned(capacity);
            out.double(error);
            out.unsigned((bits_per_item * 2f64.ln()).ceil() as u64);
            out.double(bits_per_item);
            out.unsigned(bits.len() as u64 * 8);
            out.unsigned(0);
            out.bytes(bits);
            out.unsigned(items);
        }
    })
}

#[test]
fn bits_that_came_without_a_count_are_kept_by_an_aof_rewrite() {
    let (mut server, mut client) = start_with(PLAIN_AOF, FORMATS[1]);
    client.run("BF.INSERT source ERROR 0.02 CAPACITY 6 ITEMS a");
    let bits = client.scan_dump("source").remove(1).1;
    client.with::<()>("RESTORE f 0", redisbloom_payload(&[(6, 0.01, &bits, 0)]));
    client.run("BF.ADD f a");
    assert!(assert_loads_again(&mut server).get::<bool>("BF.EXISTS f a"));
}

#[test]
fn a_count_of_items_cannot_spell_the_magic_of_a_native_header() {
    let (_server, mut client) = start();
    let (magic, capacity) = (u64::from_le_bytes(*b"bloomln\0"), 1 << 46);
    let counts = (0..magic).step_by(capacity as usize).map(|done| (magic - done).min(capacity));
    let layers: Vec<_> = counts.map(|items| (capacity, 1.0 - 1e-13, &[0xFF; 8][..], items)).collect();
    client.with::<()>("RESTORE one 0", redisbloom_payload(&layers[..1]));
    assert_contains(client.error_with("RESTORE all 0", redisbloom_payload(&layers)), "Bad data format");
}

#[test]
fn a_t_digest_with_a_node_of_infinite_weight_is_refused() {
    let (_server, mut client) = start();
    let payload = |weight: f64| {
        Payload::of(RdbType { name: c"TDIS-TYPE", encoding: 0 }, |out| {
            [100.0, 1.0, 1.0].into_iter().for_each(|field| out.double(field));
            [610, 1, 0, 0].into_iter().for_each(|field| out.unsigned(field));
            [weight, 0.0, 1.0, weight].into_iter().for_each(|field| out.double(field));
        })
    };
    client.with::<()>("RESTORE heavy 0", payload(i64::MAX as f64));
    assert_contains(client.error_with("RESTORE infinite 0", payload(f64::INFINITY)), "Bad data format");
}
