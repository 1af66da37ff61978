use crate::prelude::*;

#[test]
fn keys_and_items_are_arbitrary_bytes() {
    let (_server, mut client) = start();
    let key = &b"\xff\0key %s\r\n"[..];
    let long = vec![0xC4; 100_000];
    let items = [&b""[..], b"\0", b"\0\0", b"\xff\xfe", "Ā".as_bytes(), &long];
    client.with::<()>("BF.RESERVE", (key, 1e-9, 100));
    assert_eq!(client.with::<Vec<u8>>("BF.MEXISTS", (key, &items[..])).len(), 6);
    assert_eq!(client.with::<Vec<bool>>("BF.MADD", (key, &items[..])), [true; 6]);
    assert_eq!(client.with::<Vec<bool>>("BF.MEXISTS", (key, &items[..])), [true; 6]);
    assert!(!client.with::<bool>("BF.EXISTS", (key, &long[1..])));
    assert_eq!(client.error_with("BF.RESERVE k 0.01 10", "Ā\0%n"), "Unknown argument received");
}

#[test]
fn a_default_filter_grows_and_keeps_both_promises() {
    let (_server, mut client) = start();
    let members = items("member", 0..100_000);
    let new = client.add("grown", &members[..1]) + client.add("grown", &members[1..]);
    assert_eq!(client.present("grown", &members), members.len());
    assert!(client.present("grown", &items("stranger", 0..100_000)) <= allowed(0.01, 100_000));
    assert_eq!((client.get::<usize>("BF.CARD grown"), client.info::<u64>("grown", "FILTERS")), (new, 10));
    assert_eq!(client.get::<Vec<String>>("BF.DEBUG grown").len(), 11);
}

#[test]
fn arguments_that_redisbloom_misreads_are_read_right_or_refused() {
    let (_server, mut client) = start();
    assert_eq!(client.error("BF.RESERVE k 0.01 10 NONSCALNG"), "Unknown argument received");
    assert_eq!(client.error("BF.INSERT k n ITEMS a"), "Unknown argument received");
    assert_eq!(client.error("BF.RESERVE k 1e-25 10"), "ERR error rate must be at least 1e-24");
    for capacity in ["1099511627777", "1e30", "-5"] {
        assert_contains(client.error(&format!("BF.RESERVE k 0.01 {capacity}")), "range [1, 1099511627776]");
    }
    assert_eq!(client.get::<u8>("DBSIZE"), 0);
    for (key, arguments, capacity, expansion) in [
        ("nonscaling", "10", 10, Some(2)),
        ("expansion", "10", 10, Some(2)),
        ("bare", "1000 4", 1000, Some(4)),
        ("bare-fixed", "1000 4 NONSCALING", 1000, None),
        ("exponent", "1e6", 1_000_000, Some(2)),
        ("decimal", "1000000.0", 1_000_000, Some(2)),
    ] {
        client.run(&format!("BF.RESERVE {key} 0.25 {arguments}"));
        assert_eq!(
            (client.info(key, "CAPACITY"), client.info(key, "EXPANSION")),
            (capacity, expansion),
            "{key}"
        );
    }
    // The filter is freed before it has got its memory.
    client.run("MULTI; BF.RESERVE huge 0.25 1073741825; BF.INFO huge CAPACITY; FLUSHALL SYNC");
    assert_eq!(client.get::<((), (u64,), ())>("EXEC").1, ((1 << 30) + 1,));
}

#[test]
fn every_command_refuses_other_types_and_too_few_arguments() {
    let (_server, mut client) = start();
    client.run(
        "SET string x; LPUSH list x; SADD set x; ZADD zset 1 x; HSET hash x y; XADD stream * x y; BF.ADD f x",
    );
    if at_least(8, 8) {
        client.run("ARSET array 0 x");
    }
    let commands = "RESERVE K 0.1 9; ADD K x; MADD K x; INSERT K ITEMS x; EXISTS K x; MEXISTS K x; CARD K; INFO K; \
        DEBUG K; SCANDUMP K 0; LOADCHUNK K 1 x; BULKADD K LINES x; BULKEXISTS K LINES x; MERGE K f; \
        MERGE f K; MERGEAT 1 K f; CLEAR K; ADVANCE K 1; APPLY K TIME 1 ITEMS x";
    for command in commands.split("; ") {
        for key in client.get::<Vec<String>>("KEYS ???*") {
            assert_contains(
                client.error(&format!("BF.{}", command.replace(" K", &format!(" {key}")))),
                "WRONGTYPE",
            );
        }
        let words: Vec<_> = command.split(' ').collect();
        for count in 1..words.len() {
            let refusal = format!("wrong number of arguments for 'bf.{}' command", words[0].to_lowercase());
            assert_contains(client.error(&format!("BF.{}", words[..count].join(" "))), &refusal);
        }
    }
}

#[test]
fn scripts_can_pass_the_item_as_an_argument_or_as_a_key() {
    let (_server, mut client) = start();
    let as_key = "return {redis.call('BF.ADD', KEYS[1], KEYS[2]), redis.call('bf.exists', KEYS[1], KEYS[2])}";
    assert_eq!(client.with::<[u8; 2]>("EVAL", (as_key, 2, "f", "a")), [1, 1]);
    assert_eq!(client.with::<[u8; 2]>("EVAL", (as_key, 2, "f", "a")), [0, 1]);
    let batch = "return redis.call('BF.MEXISTS', KEYS[1], unpack(ARGV))";
    assert_eq!(client.with::<Vec<bool>>("EVAL", (batch, 1, "f", "a", "b")), [true, false]);
}
