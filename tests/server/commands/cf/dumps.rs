//! CF.SCANDUMP under writes, and filters that CF.LOADCHUNK has not finished.

use super::prelude::*;
use crate::commands::bf::half_loaded::{assert_half_loaded_survives, assert_refuses};

/// Fills the key `source`, so that its dump has at least two chunks after the header.
fn grown_dump(client: &mut Client, format: &str) -> Dump {
    client.run(&format!("CF.RESERVE source 1000 EXPANSION 2 {}", if_native(format, "ERROR 1e-12 SEED 1")));
    bulk(client, "CF.BULKADD source", 0..if format == NATIVE { 250_000 } else { 10_000 });
    let dump = client.scan_dump("source");
    assert!(dump.len() >= 3);
    dump
}

#[test]
fn a_half_loaded_filter_refuses_everything_survives_everything_and_can_be_finished() {
    for format in FORMATS {
        let mut primary = node(PLAIN_AOF, format);
        let dump = grown_dump(&mut primary.client(), format);
        let mut client = assert_half_loaded_survives(&mut primary, &dump);
        client.run("PERSIST f");
        assert_eq!(state(&mut client, "f"), state(&mut client, "source"));
        client.load_chunks("half", &dump[..1]);
        assert_eq!(client.get::<String>("TYPE half"), "bloomlnCF");
    }
}

#[test]
fn a_dump_ends_with_zero_and_nil() {
    for format in FORMATS {
        let (_server, mut client) = start_with("", format);
        let dump = grown_dump(&mut client, format);
        // JavaScript reads a cursor as a double.
        assert!(dump.iter().all(|chunk| chunk.0 < 1 << 53));
        assert_eq!(
            client.with::<(u64, Value)>("CF.SCANDUMP source", dump.last().unwrap().0),
            (0, Value::Nil)
        );
    }
}

#[test]
fn a_skipped_or_damaged_native_chunk_is_noticed_and_a_repeated_one_does_no_harm() {
    let (_server, mut client) = start();
    let dump = grown_dump(&mut client, NATIVE);
    client.load_chunks("f", &dump[..1]);
    assert_contains(client.error_with("CF.LOADCHUNK f", &dump[2]), format!("after cursor {}", dump[0].0));
    let (cursor, mut flipped) = dump[1].clone();
    let middle = flipped.len() / 2;
    flipped[middle] ^= 1;
    assert_contains(client.error_with("CF.LOADCHUNK f", (cursor, flipped)), "checksum");
    client.error_with("CF.LOADCHUNK f", (cursor, &dump[1].1[1..]));
    assert_refuses(&mut client, dump[0].0);

    // Starting over is allowed until the filter is whole.
    client.load_chunks("f", &dump[..2]);
    client.load_chunks("f", &dump[..2]);
    for chunk in &dump[1..] {
        client.load_chunks("f", &[chunk.clone(), chunk.clone()]);
    }
    assert_eq!(client.error_with("CF.LOADCHUNK f", &dump[0]), "ERR item exists");
    assert_eq!(state(&mut client, "f"), state(&mut client, "source"));
}

/// Copies `source` to `f`, and calls `write` with 0, 1 and so on after each chunk.
fn copy_under(client: &mut Client, mut write: impl FnMut(&mut Client, u32)) {
    let mut cursor = 0;
    for step in 0..10_000 {
        let chunk: (u64, Vec<u8>) = client.with("CF.SCANDUMP source", cursor);
        cursor = chunk.0;
        if cursor == 0 {
            return;
        }
        client.load_chunks("f", &[chunk]);
        write(client, step);
    }
    panic!("the dump does not end");
}

#[test]
fn a_dump_under_writes_holds_every_item_that_was_there_throughout() {
    const ALL: u32 = 200_000;
    let (_server, mut client) = start();
    // At the high rate many deletions take another item's entry. At the low one there are more bytes.
    for rate in ["0.2", "1e-12"] {
        client.run(&format!("DEL start; CF.RESERVE start 100 SEED 1 ERROR {rate}"));
        bulk(&mut client, "CF.BULKADD start", 0..ALL);
        // What stays, and how many items each of the first four steps adds. They delete all the rest.
        for (kept, added) in [(0..ALL, 70_000), (ALL - 2000..ALL, 0), (0..1000, 0), (ALL / 2..ALL, 25_000)] {
            client.run("DEL f; COPY start source REPLACE");
            let doomed = if kept.start > 0 { 0..kept.start } else { kept.end..ALL };
            let quarter = doomed.len() as u32 / 4;
            copy_under(&mut client, |client, step| {
                if step < 4 {
                    let first = doomed.start + step * quarter;
                    bulk(client, "CF.BULKDEL source", first..first + quarter);
                    bulk(client, "CF.BULKADD source", ALL + step * added..ALL + (step + 1) * added);
                    client.run("CF.COMPACT source");
                }
            });
            assert_eq!(bulk(&mut client, "CF.BULKEXISTS f", kept.clone()), kept.len(), "{rate}, {kept:?}");
            let copy = state(&mut client, "f");
            let payload: Vec<u8> = client.get("DUMP f");
            client.with::<()>("RESTORE", ("f", 0, payload, "REPLACE"));
            assert_eq!(state(&mut client, "f"), copy);
        }
    }
}
