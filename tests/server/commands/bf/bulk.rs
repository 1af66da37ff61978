use bitvec::prelude::*;

use crate::prelude::*;

#[test]
fn bulk_commands_give_the_results_of_one_call_an_item() {
    for format in FORMATS {
        let (_server, mut client) = start_with("", format);
        client.run("BF.RESERVE single 0.1 20; COPY single lines; COPY single width");
        let mut random = fastrand::Rng::with_seed(6);
        for (single, bulk, range) in [("BF.ADD", "BF.BULKADD", 700), ("BF.EXISTS", "BF.BULKEXISTS", 2000)] {
            let items: Vec<_> = (0..1003).map(|_| format!("{:05}", random.u32(..range))).collect();
            let expected: BitVec<u8, Msb0> =
                items.iter().map(|item| client.with::<bool>(single, ("single", item))).collect();
            let mut padded = expected.clone();
            padded.set_uninitialized(false);
            assert_eq!(
                client.with::<Vec<u8>>(bulk, ("lines", "LINES", items.join("\n"))),
                padded.as_raw_slice()
            );
            let count: usize = client.with(bulk, ("width", "width", 5, "count", items.concat()));
            assert_eq!(count, expected.count_ones());
        }
        assert_eq!(client.scan_dump("lines"), client.scan_dump("single"));
        assert_eq!(client.scan_dump("width"), client.scan_dump("single"));
    }
}

#[test]
fn lines_are_read_as_people_save_them() {
    let (_server, mut client) = start_with("", "ERROR_RATE 1e-9");
    for (data, bitmap) in [
        ("a\nb c\né", &[0b1110_0000][..]),
        ("a\nb c\né\n", &[0b1110_0000]),
        ("a\r\nb c\r\né\r\n", &[0b1110_0000]),
        ("\u{feff}a\r\nb c\né\r", &[0b1110_0000]),
        ("\na\r\n\r\nb c\n\n\n\na\né\n\n", &[0b0101_0000, 0b1000_0000]),
    ] {
        client.run("DEL f");
        assert_eq!(client.with::<Vec<u8>>("BF.BULKADD f LINES", data), bitmap, "{data:?}");
        assert_eq!(
            client.with::<Vec<bool>>("BF.MEXISTS f", &["a", "b c", "é", ""]),
            [true, true, true, false]
        );
        assert_eq!(client.get::<u8>("BF.CARD f"), 3);
    }
    client.with::<()>("BF.ADD f", "");
    assert_eq!(client.with::<Vec<u8>>("BF.BULKEXISTS f LINES", "\na\nz\n"), [0b0100_0000]);
    assert_eq!(client.with::<Vec<u8>>("BF.BULKEXISTS missing LINES", "a\n\nb"), [0]);
    assert_eq!(client.with::<Vec<u8>>("BF.BULKADD missing LINES", "\n\n"), [0]);
    assert_eq!(client.with::<u8>("BF.BULKADD missing COUNT WIDTH 3", ""), 0);
    assert!(!client.get::<bool>("EXISTS missing"));
}

#[test]
fn bad_data_gets_an_error_that_names_the_cause_and_changes_nothing() {
    let (_server, mut client) = start();
    for (options, data, cause) in [
        ("LINES", &b"\xff\xfea\0\n\0"[..], "UTF-16"),
        ("LINES", b"\xfe\xff\0a\0\n", "UTF-16"),
        ("LINES", b"a\rb\r", "CR alone"),
        ("LINES", b"a\rb\rc\n", "CR alone"),
        ("WIDTH 2", b"abc", "3 bytes long, which WIDTH 2 does not divide"),
        ("WIDTH 0", b"", "WIDTH must be a positive"),
        ("WIDTH", b"a", "WIDTH must be a positive"),
        ("COUNT", b"a", "LINES, WIDTH n or LENGTHS"),
        ("LINES WIDTH 1", b"a", "only one of them"),
        ("LINE", b"a", "Unknown argument"),
        ("WIDTH 1", &vec![0; 5_000_001], "at most 5000000"),
    ] {
        for command in ["BF.BULKADD", "BF.BULKEXISTS"] {
            assert_contains(client.error_with(&format!("{command} f {options}"), data), cause);
        }
    }
    assert_eq!(client.error("BF.BULKADD f NOCREATE LINES a"), "ERR not found");
    assert_eq!(client.get::<u8>("DBSIZE"), 0);
    assert_eq!(client.with::<u8>("BF.BULKADD f COUNT WIDTH 2", b"\xff\xfe"), 1);
}

#[test]
fn the_limit_on_a_call_is_lower_for_a_filter_that_would_get_deep() {
    let (_server, mut client) = start();
    client.run("BF.RESERVE f 0.01 1000 EXPANSION 1");
    // 315,000 items would fill 315 layers, the last with 4 probes: 318 cache lines an item.
    assert_contains(client.error_with("BF.BULKADD f WIDTH 1", vec![0u8; 315_000]), "at most 314465");
    assert_eq!(client.with::<u8>("BF.BULKADD f COUNT WIDTH 1", vec![0u8; 314_465]), 1);
}

#[test]
fn a_filter_that_fills_midway_says_how_far_it_got_and_the_aof_has_exactly_that() {
    for format in FORMATS {
        let (mut server, mut client) = start_with(PLAIN_AOF, format);
        client.run("BF.RESERVE lines 1e-9 3 NONSCALING; COPY lines width");
        for (line, data) in
            [("lines LINES", "\u{feff}a\r\n\r\nb\r\na\r\nc\r\nd\r\ne"), ("width COUNT WIDTH 1", "abacde")]
        {
            let error = client.error_with(&format!("BF.BULKADD {line}"), data);
            assert_eq!(error, "ERR non scaling filter is full; the first 4 items went in");
        }
        let digest = client.digest();
        let mut client = server.restart();
        assert_eq!(client.digest(), digest);
        assert_eq!(client.get::<Vec<bool>>("BF.MEXISTS lines a b c d"), [true, true, true, false]);
    }
}
