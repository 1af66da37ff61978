//! BF.RECORD and CF.RECORD.

use bloomline::base::record::{self, Op};

use crate::prelude::*;

fn read(client: &mut Client, cursor: u64) -> (u64, Vec<(Op, String)>) {
    let (next, _, page): (u64, u64, Vec<u8>) = client.get(&format!("CF.RECORD f token READ {cursor}"));
    (next, record::entries(&page).map(|(op, item)| (op, String::from_utf8_lossy(item).into())).collect())
}

#[test]
fn a_page_can_be_read_again_until_the_next_is_asked_for() {
    let (_server, mut client) = start();
    client.run(
        "CF.RECORD f token START; CF.ADD f a; CF.ADDNX f a; CF.ADD other x; SELECT 1; CF.ADD f y; SELECT 0",
    );
    let first = (1, vec![(Op::Add, "a".into()), (Op::AddIfAbsent, "a".into())]);
    assert_eq!(read(&mut client, 0), first);
    client.run("CF.BULKDEL f LINES a");
    assert_eq!(read(&mut client, 0), first);
    assert_eq!(read(&mut client, 1), (2, vec![(Op::Delete, "a".into())]));
    assert_eq!(read(&mut client, 2), (2, vec![]));
    assert_contains(client.error("CF.RECORD f token READ 0"), "the cursor must be");
    assert_contains(client.error("CF.RECORD f stranger READ 2"), "was lost");
    client.run("CF.RECORD f stranger STOP");
    assert_contains(client.error("BF.RECORD f stranger START"), "another rebuild");
    client.run("CF.RECORD f token STOP; BF.RECORD f stranger START");
}

#[test]
fn a_record_gives_way_before_a_write_would_be_refused() {
    let (_server, mut client) = start_with("maxmemory 16mb", "");
    client.run("BF.RESERVE f 0.01 100; BF.RECORD f token START");
    (0..300).for_each(|_| client.with::<()>("BF.ADD f", vec![b'x'; 100_000]));
    assert_contains(client.error("BF.RECORD f token READ 0"), "was lost");
}

#[test]
fn reading_a_record_needs_the_right_to_read_its_key() {
    if !at_least(7, 0) {
        return;
    }
    let (_server, mut client) = start();
    client.run("ACL SETUSER writer on nopass %W~* +@all; AUTH writer any");
    assert_contains(client.error("BF.RECORD f token START"), "NOPERM");
}
