//! CF.MDEL and the bulk commands.

use bitvec::prelude::*;

use super::prelude::*;

#[test]
fn batches_give_the_results_of_one_call_an_item() {
    for format in FORMATS {
        let (_server, mut client) = start_with("", format);
        client.run(&format!("CF.RESERVE single 64 EXPANSION 2 {}", if_native(format, "ERROR 0.1 SEED 1")));
        client.run("COPY single batch; COPY single lines; COPY single width");
        let mut random = fastrand::Rng::with_seed(6);
        for (single, batch, bulk, range) in [
            ("CF.ADD", "CF.INSERT batch ITEMS", "CF.BULKADD", 700),
            ("CF.EXISTS", "CF.MEXISTS batch", "CF.BULKEXISTS", 2000),
            ("CF.DEL", "CF.MDEL batch", "CF.BULKDEL", 900),
            ("CF.EXISTS", "CF.MEXISTS batch", "CF.BULKEXISTS", 2000),
        ] {
            let items: Vec<_> = (0..1003).map(|_| format!("{:05}", random.u32(..range))).collect();
            let expected: Vec<bool> =
                items.iter().map(|item| client.with(single, ("single", item))).collect();
            assert_eq!(client.with::<Vec<bool>>(batch, &items), expected, "{batch}, {format}");
            let mut bitmap: BitVec<u8, Msb0> = expected.iter().collect();
            bitmap.set_uninitialized(false);
            assert_eq!(
                client.with::<Vec<u8>>(bulk, ("lines", "LINES", items.join("\n"))),
                bitmap.as_raw_slice()
            );
            let count: usize = client.with(bulk, ("width", "width", 5, "count", items.concat()));
            assert_eq!(count, bitmap.count_ones());
        }
        for key in ["batch", "lines", "width"] {
            assert_eq!(client.info::<u64>(key, "ITEMS"), client.info::<u64>("single", "ITEMS"));
            if format == REDISBLOOM {
                assert_eq!(client.scan_dump(key), client.scan_dump("single"));
            }
        }
    }
}

#[test]
fn repeats_empty_lines_and_missing_keys_have_their_answers() {
    let (server, mut client) = start();
    for line in ["CF.MDEL f a", "CF.BULKDEL f LINES a", "CF.BULKDEL f COUNT WIDTH 1 a"] {
        assert_eq!(client.error(line), "Not found");
    }
    assert_eq!(client.error("CF.BULKADD f NOCREATE LINES a"), "ERR not found");
    assert_eq!(client.with::<Vec<u8>>("CF.BULKEXISTS f LINES", "a\nb"), [0]);
    assert_eq!(client.with::<Vec<u8>>("CF.BULKADD f SEED 1 LINES", "a\r\n\r\na\nb\n"), [0b1011_0000]);
    assert_eq!(client.with::<Vec<u8>>("CF.BULKDEL f LINES", "a\n\nz\na\na"), [0b1001_0000]);
    if at_least(7, 0) {
        let reply: Value = Client::connect(&server.url(3)).unwrap().get("CF.MDEL f b b");
        assert_eq!(reply, Value::Array(vec![Value::Boolean(true), Value::Boolean(false)]));
    }
}

#[test]
fn bad_data_gets_an_error_that_names_the_cause_and_changes_nothing() {
    let (_server, mut client) = start();
    client.run("CF.INSERT f ITEMS a ab");
    let before = client.digest();
    for (options, data, cause) in [
        ("LINES", &b"\xff\xfea\0\n\0"[..], "UTF-16"),
        ("LINES", b"a\rb\r", "CR alone"),
        ("WIDTH 2", b"abc", "3 bytes long, which WIDTH 2 does not divide"),
        ("WIDTH 0", b"", "WIDTH must be a positive"),
        ("COUNT", b"a", "LINES, WIDTH n or LENGTHS"),
        ("LINE", b"a", "Unknown argument"),
        ("WIDTH 1", &vec![b'a'; 5_000_001], "too many items"),
    ] {
        for command in ["CF.BULKADD", "CF.BULKEXISTS", "CF.BULKDEL"] {
            assert_contains(client.error_with(&format!("{command} f {options}"), data), cause);
        }
    }
    assert_eq!(client.digest(), before);
}

#[test]
fn a_filter_that_fills_midway_says_how_far_it_got_and_the_aof_has_exactly_that() {
    for format in FORMATS {
        let (mut server, mut client) = start_with(PLAIN_AOF, format);
        client.run(&format!("CF.RESERVE f 100 EXPANSION 0 {}; COPY f batch", if_native(format, "SEED 1")));
        let members = items("x", 0..300);
        // After the first refusal comes a repeat, which a bulk call must not reach.
        let error = client.error_with("CF.BULKADD f LINES", members.join("\n") + "\nx:0");
        let done: usize = client.info("f", "ITEMS");
        assert_eq!(error, format!("Filter is full; the first {done} items went in"));
        assert!(client.add("batch", &[&members[..], &members[..9]].concat()) < 300);
        let digest = client.digest();
        let mut client = server.restart();
        assert_eq!((client.digest(), client.present("f", &members[..done])), (digest, done));
    }
}
