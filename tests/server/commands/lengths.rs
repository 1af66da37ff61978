//! The bulk commands' options LENGTHS and MUSTEXIST.

use crate::prelude::*;
use crate::topology::{assert_same, follow, node};

fn split(items: &[&[u8]]) -> (&'static str, Vec<u8>, Vec<u8>) {
    ("LENGTHS", items.iter().flat_map(|item| (item.len() as u32).to_le_bytes()).collect(), items.concat())
}

#[test]
fn items_of_any_bytes_are_the_same_as_single_ones_and_reach_replicas() {
    let odd: [&[u8]; 5] = [b"\xFF\xFEa", b"", b"two\r\nlines", b"\0", b""];
    let (primary, replica) = (node("", ""), node("", ""));
    let mut client = primary.client();
    follow(&replica, &primary);
    for (family, added) in [("BF", 0b1111_0000), ("CF", 0b1111_1000)] {
        assert_eq!(
            client.with::<Vec<u8>>(&format!("{family}.BULKADD {family} ERROR 1e-9"), split(&odd)),
            [added]
        );
        assert_eq!(client.with::<[bool; 5]>(&format!("{family}.MEXISTS {family}"), &odd[..]), [true; 5]);
        assert_eq!(
            client.with::<Vec<u8>>(&format!("{family}.BULKEXISTS {family}"), split(&[b"two", b"", b"\0"])),
            [0b0110_0000]
        );
    }
    assert_eq!(client.with::<u8>("CF.BULKDEL CF COUNT", split(&odd[1..])), 4);
    let stopped = client.error_with("BF.BULKADD full CAPACITY 2 ERROR 1e-9 NONSCALING", split(&odd));
    assert_contains(stopped, "the first 2 items went in");
    assert_same(&replica, &primary);
}

#[test]
fn sizes_that_do_not_add_up_change_nothing() {
    let (_server, mut client) = start();
    for command in ["BF.BULKADD", "BF.BULKEXISTS", "CF.BULKADD", "CF.BULKDEL"] {
        let line = format!("{command} f LENGTHS");
        assert_contains(
            client.error_with(&line, (b"\x02\0\0\0", "abc")),
            "3 bytes long, but its LENGTHS add up to 2",
        );
        assert_contains(client.error_with(&line, (&[255u8; 8], "abc")), "add up to 8589934590");
        assert_contains(client.error_with(&line, (b"\x03\0\0", "abc")), "4 bytes for each item");
        assert_contains(client.error_with(&line, "abc"), "4 bytes for each item");
    }
    assert_eq!(client.get::<u8>("DBSIZE"), 0);
}

#[test]
fn mustexist_makes_a_missing_key_an_error() {
    let (_server, mut client) = start();
    for family in ["BF", "CF"] {
        let line = format!("{family}.BULKEXISTS {family} MUSTEXIST COUNT LINES a");
        assert_eq!(client.error(&line), "ERR not found");
        client.run(&format!("{family}.ADD {family} a"));
        assert_eq!(client.get::<u8>(&line), 1);
    }
}
