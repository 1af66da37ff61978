//! A dump of either family comes out whole or fails, whatever happens to its key meanwhile.

use crate::prelude::*;
use crate::topology::{catch_up, follow, node};

const COUNT: u32 = 150_000;
const START_AGAIN: &str = "start again from cursor 0";

/// The format, the family, and the options after the key. Each dump has several chunks.
const KINDS: [(&str, Family, &str); 5] = [
    (FORMATS[0], Family::Cf, "400000 ERROR 1e-12 SEED 1"),
    (FORMATS[0], Family::Bf, "1e-12 400000 SEED 1 WINDOW 4e9"),
    (FORMATS[0], Family::Bf, "1e-12 400000 SEED 1"),
    (FORMATS[1], Family::Bf, "1e-12 400000"),
    (FORMATS[1], Family::Cf, "2000000"),
];

/// Sends `COUNT` numbers from `first` on to a bulk command, and returns the count of ones.
fn bulk(client: &mut Client, command: &str, key: &str, first: u32) -> u32 {
    let data: Vec<u8> = (first..first + COUNT).flat_map(u32::to_le_bytes).collect();
    client.with(&format!("{}.{command} {key} COUNT WIDTH 4", client.family), data)
}

/// Fills `source`, and `other` with the same parameters and other items.
fn fill(client: &mut Client, options: &str) {
    client.run("FLUSHALL");
    for (key, first) in [("source", 0), ("other", COUNT)] {
        client.run(&format!("{}.RESERVE {key} {options}", client.family));
        bulk(client, "BULKADD", key, first);
    }
}

/// The next cursor, or the error.
fn step(client: &mut Client, cursor: u64) -> Result<u64, String> {
    let reply = client.reply(&format!("{}.SCANDUMP source", client.family), cursor);
    error_text(&reply).map_or_else(|| Ok(redis::from_redis_value::<(u64, Value)>(reply).unwrap().0), Err)
}

/// The cursor after the header and so many chunks.
fn begin(client: &mut Client, chunks: usize) -> u64 {
    (0..=chunks).fold(0, |cursor, _| step(client, cursor).unwrap())
}

fn assert_copies_whole(client: &mut Client) {
    let dump = client.scan_dump("source");
    client.run("DEL copy");
    client.load_chunks("copy", &dump);
    assert_eq!(client.digest_of("copy"), client.digest_of("source"));
}

#[test]
fn a_dump_fails_if_its_filter_is_cleared_merged_into_or_replaced() {
    for (format, family, options) in KINDS {
        let server = Server::new("", format).with_family(family).started();
        let mut client = server.client();
        let clear = format!("{family}.CLEAR source");
        let merge = (family == Family::Bf && format == FORMATS[0]).then_some("BF.MERGE source other");
        let changes = [&clear, "RENAME other source", "COPY other source REPLACE"];
        for (change, chunks) in changes.into_iter().chain(merge).flat_map(|it| [(it, 0), (it, 1)]) {
            fill(&mut client, options);
            // That `other` has been dumped too must not let it pass for `source`.
            client.scan_dump("other");
            let cursor = begin(&mut client, chunks);
            client.run(change);
            // Neither a retry nor another connection gets past the error.
            for client in [&mut server.client(), &mut client, &mut server.client()] {
                assert_contains(step(client, cursor).expect_err(change), START_AGAIN);
            }
            assert_copies_whole(&mut client);
        }
    }
}

#[test]
fn a_second_dump_does_not_hide_a_change_from_the_first() {
    for (format, family, options) in KINDS {
        let server = Server::new("", format).with_family(family).started();
        let [mut first, mut second] = [(); 2].map(|()| server.client());
        fill(&mut first, options);
        let cursor = begin(&mut first, 0);
        second.run("RENAME other source");
        assert_eq!(begin(&mut second, 0), cursor);
        assert_contains(step(&mut first, cursor).unwrap_err(), START_AGAIN);
        assert!(step(&mut second, cursor).unwrap() > 0);

        let cursor = begin(&mut first, 0);
        first.run(&format!("{family}.CLEAR source"));
        assert_eq!(begin(&mut first, 0), cursor);
        assert_contains(step(&mut first, cursor).unwrap_err(), START_AGAIN);
    }
}

#[test]
fn a_dump_that_the_server_has_had_to_forget_fails() {
    let (format, family, options) = KINDS[0];
    let server = Server::new("", format).with_family(family).started();
    let mut client = server.client();
    fill(&mut client, options);
    let cursor = begin(&mut client, 1);
    let others = "for n = 1, 70000 do redis.call('BF.ADD', n, n) redis.call('BF.SCANDUMP', n, 0) end";
    client.with::<()>("EVAL", (others, 0));
    client.run("RENAME other source");
    assert_contains(step(&mut client, cursor).unwrap_err(), START_AGAIN);
    assert_copies_whole(&mut client);
}

#[test]
fn a_dump_may_use_a_new_connection_for_each_call_and_repeat_one() {
    for (format, family, options) in KINDS {
        let server = Server::new("", format).with_family(family).started();
        fill(&mut server.client(), options);
        let cursor = begin(&mut server.client(), 0);
        server.client().run("RENAME other source");
        step(&mut server.client(), cursor).unwrap_err();
        let (mut cursor, mut cursors) = (0, Vec::new());
        while let next @ 1.. = step(&mut server.client(), cursor).unwrap() {
            assert_eq!(step(&mut server.client(), cursor), Ok(next));
            cursors.push(next);
            cursor = next;
        }
        assert!(cursors.into_iter().eq(server.client().scan_dump("source").into_iter().map(|chunk| chunk.0)));
    }
}

#[test]
fn a_dump_of_redisblooms_cuckoo_filter_fails_under_writes_also_across_a_failover() {
    let [primary, replica] = [(); 2].map(|()| node("", FORMATS[1]).with_family(Family::Cf));
    let mut client = primary.client();
    fill(&mut client, "2000000");
    follow(&replica, &primary);
    for write in ["CF.ADD source x", "CF.INSERT source ITEMS y", "CF.DEL source x", "CF.MDEL source y"] {
        let cursor = begin(&mut client, 1);
        client.run(write);
        assert_contains(step(&mut client, cursor).unwrap_err(), "on a COPY of the key");
        catch_up(&replica, &primary);
        assert_contains(step(&mut replica.client(), cursor).unwrap_err(), START_AGAIN);
    }
    assert_copies_whole(&mut client);
}

#[test]
fn a_cursor_past_the_end_ends_the_dump() {
    for (format, family, options) in KINDS {
        let server = Server::new("", format).with_family(family).started();
        fill(&mut server.client(), options);
        for cursor in [99_999_999, 99_999_999_999] {
            assert_eq!(step(&mut server.client(), cursor), Ok(0), "{family} {options}");
        }
    }
}
