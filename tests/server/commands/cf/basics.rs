//! Options, CF.INFO, CF.PLAN, CF.CLEAR, and filters that cannot grow.

use std::collections::HashMap;

use super::prelude::*;

#[test]
fn info_has_a_selector_for_each_field() {
    let (server, mut client) = start();
    client.run("CF.RESERVE f 1000 BUCKETSIZE 4 MAXITERATIONS 9 EXPANSION 3 ERROR 0.001 SEED 7");
    client.run("CF.INSERT f ITEMS a a b c; CF.DEL f c");
    let all: HashMap<String, String> = client.get("CF.INFO f ALL");
    assert_eq!((all.len(), client.get::<HashMap<String, u64>>("CF.INFO f").len()), (14, 8));
    let mut resp3 = Client::connect(&server.url(3)).unwrap();
    for (selector, name, expected) in [
        ("Size", "Size", None),
        ("BUCKETS", "Number of buckets", Some("256")),
        ("FILTERS", "Number of filters", Some("1")),
        ("ITEMS", "Number of items inserted", Some("3")),
        ("DELETES", "Number of items deleted", Some("1")),
        ("BUCKETSIZE", "Bucket size", Some("4")),
        ("EXPANSION", "Expansion rate", Some("4")),
        ("MAXITERATIONS", "Max iterations", Some("9")),
        ("CAPACITY", "Capacity", Some("1000")),
        ("DISTINCT", "Distinct", Some("0")),
        ("ERROR", "Error rate", Some("0.001")),
        ("CURRENTERROR", "Current error rate", None),
        ("SEED", "Seed", Some("7")),
        ("FORMAT", "Format", Some("native")),
    ] {
        let value: String = client.info("f", selector);
        assert_eq!((&*value, &*all[name]), (expected.unwrap_or(&value), &*value), "{selector}");
        if at_least(7, 0) {
            let map: HashMap<String, Value> = resp3.with("CF.INFO f", selector);
            assert_eq!(map.keys().collect::<Vec<_>>(), [name]);
        }
    }
    assert!((0.0..0.001).contains(&client.info::<f64>("f", "CURRENTERROR")));
    assert_eq!(client.error("CF.INFO f WINDOW"), "Invalid information value");
    client.run("CF.COMPACT f");
    assert_eq!((client.info("f", "ITEMS"), client.info("f", "DELETES")), (3, 0));
}

#[test]
fn inserting_commands_take_the_options_of_reserve_and_ignore_them_for_a_filter_that_exists() {
    for format in FORMATS {
        let (_server, mut client) = start_with("", format);
        let native = if_native(format, "ERROR 0.001 SEED 7");
        let options = format!("BUCKETSIZE 4 maxiterations 9 EXPANSION 2 {native}");
        client.run(&format!("CF.RESERVE expected 500 {options}; CF.ADD expected x"));
        for (command, item) in
            [("CF.INSERT", "ITEMS x"), ("CF.INSERTNX", "ITEMS x"), ("CF.BULKADD", "LINES x")]
        {
            client.run(&format!("DEL f; {command} f {options} CAPACITY 500 {item}"));
            assert_eq!(state(&mut client, "f"), state(&mut client, "expected"), "{command}");
            client.run(&format!("{command} f CAPACITY 9000 BUCKETSIZE 1 {item}"));
            assert_eq!((client.info("f", "BUCKETS"), client.info("f", "BUCKETSIZE")), (128, 4));
        }
    }
}

#[test]
fn a_bad_rate_or_seed_creates_nothing() {
    let (_server, mut client) = start();
    for option in ["ERROR 0", "ERROR 1", "ERROR nan", "ERROR x", "ERROR 1e-13", "SEED -1", "SEED x"] {
        for line in ["RESERVE f 100 @", "PLAN 100 @", "INSERT f @ ITEMS x", "BULKADD f @ LINES x"] {
            let error = client.error(&format!("CF.{}", line.replace('@', option)));
            assert_contains(error.to_uppercase(), option.split(' ').next().unwrap());
        }
    }
    assert_eq!(client.get::<u8>("DBSIZE"), 0);
    client.run("CF.RESERVE f 100 ERROR 1e-12");
}

#[test]
fn redisblooms_format_has_no_rate_and_no_seed() {
    let (_server, mut client) = start_with("", REDISBLOOM);
    for option in ["ERROR 0.01", "SEED 1"] {
        for line in ["RESERVE f 100 @", "INSERT f @ ITEMS x", "INSERTNX f @ ITEMS x", "BULKADD f @ LINES x"] {
            assert_contains(
                client.error(&format!("CF.{}", line.replace('@', option))),
                "needs the native format",
            );
        }
    }
    client.run("CF.ADD f x");
    assert_eq!(
        (client.info("f", "FORMAT"), client.info("f", "SEED")),
        ("redisbloom".to_owned(), None::<u64>)
    );
}

#[test]
fn a_native_filter_that_an_add_creates_has_room_for_the_calls_items() {
    let (_server, mut client) = start();
    client.add("inserted", &items("x", 0..9000));
    bulk(&mut client, "CF.BULKADD bulk", 0..9000);
    for key in ["inserted", "bulk"] {
        assert!(client.info::<u64>(key, "CAPACITY") >= 9000);
        assert_eq!(client.info::<u8>(key, "FILTERS"), 1);
    }
}

#[test]
fn native_layers_grow_16_times_whatever_the_expansion() {
    let (_server, mut client) = start();
    for expansion in [1, 2, 32768] {
        client.run(&format!("DEL f; CF.RESERVE f 1000 SEED 1 EXPANSION {expansion}"));
        bulk(&mut client, "CF.BULKADD f", 0..5000);
        assert_eq!((client.info("f", "FILTERS"), client.info("f", "CAPACITY")), (2, 17_000));
    }
    assert_eq!(client.stat::<u8>("bf_growths"), 3);
}

#[test]
fn a_plan_gives_the_size_now_and_at_capacity() {
    for format in FORMATS {
        let (_server, mut client) = start_with("", format);
        // RedisBloom's format would grow before it is full.
        for options in [if_native(format, "SEED 1 ERROR 0.0001"), if_native(format, "SEED 1")] {
            let options = format!("200000 {options} EXPANSION {}", u8::from(format == NATIVE));
            let plan: HashMap<String, Option<f64>> = client.get(&format!("CF.PLAN {options}"));
            assert_eq!((plan.len(), client.get::<u8>("DBSIZE")), (4, 0));
            assert_eq!(plan["Next growth size"].is_some(), format == NATIVE);
            client.run(&format!("CF.RESERVE f {options}"));
            assert_eq!(plan["Size"], client.info("f", "SIZE"));
            bulk(&mut client, "CF.BULKADD f", 0..if format == NATIVE { 200_000 } else { 1000 });
            let (size, planned) = (client.info::<f64>("f", "SIZE"), plan["Size at capacity"].unwrap());
            assert!((planned / size - 1.0).abs() <= 0.05, "{planned} planned, {size} taken");
            assert!((plan["Bits per item"].unwrap() - planned * 8.0 / 200_000.0).abs() < 0.01);
            client.run("DEL f");
        }
    }
}

#[test]
fn clearing_gives_a_new_filter_with_the_same_parameters_and_expiry() {
    for format in FORMATS {
        let (_server, mut client) = start_with("", format);
        assert_eq!(client.error("CF.CLEAR f"), "ERR not found");
        client.run("CF.RESERVE f 100 BUCKETSIZE 4 EXPANSION 2; EXPIRE f 9999");
        let (new, members) = (client.get::<Value>("CF.INFO f ALL"), items("x", 0..3000));
        client.add("f", &members);
        client.run("CF.DEL f x:0; CF.CLEAR f");
        assert_eq!((client.get::<Value>("CF.INFO f ALL"), client.present("f", &members)), (new, 0));
        assert!(client.get::<i64>("TTL f") > 9000);
        assert_eq!((client.add("f", &members), client.present("f", &members)), (3000, 3000));
    }
}

#[test]
fn a_native_filter_that_cannot_grow_takes_its_capacity_and_then_only_repeats() {
    let (server, mut client) = start();
    for capacity in [4, 100, 30_000] {
        client.run(&format!("DEL f; CF.RESERVE f {capacity} EXPANSION 0 SEED 1"));
        let members = items("x", 0..capacity * 11 / 10 + 10);
        let answers: Vec<i8> = client.with("CF.INSERT f ITEMS", &members);
        let taken = answers.iter().filter(|&&answer| answer == 1).count();
        assert_eq!((answers.len(), &answers[..capacity]), (members.len(), &vec![1; capacity][..]));
        assert!(taken <= capacity + capacity / 80 + 2, "{taken} items for {capacity}");
        assert_eq!((client.info("f", "ITEMS"), client.info("f", "FILTERS")), (taken, 1));

        let refused = &members[answers.iter().rposition(|&answer| answer == -1).unwrap()];
        for command in ["CF.ADD f", "CF.ADDNX f"] {
            assert_eq!(client.error_with(command, refused), "Filter is full");
        }
        assert_eq!(client.with::<(i8, i8)>("CF.INSERT f ITEMS", (refused, "x:0")), (-1, 1));
        assert_eq!(client.with::<(i8, i8)>("CF.INSERTNX f ITEMS", (refused, "x:0")), (-1, 0));
        if at_least(7, 0) {
            let reply = Client::connect(&server.url(3)).unwrap().reply("CF.INSERT f ITEMS", (refused, "x:0"));
            assert_eq!(reply, Value::Array(vec![Value::Boolean(false), Value::Boolean(true)]));
        }
        assert_eq!(client.delete("f", &members[..capacity / 2]), capacity / 2);
        client.with::<()>("CF.ADD f", refused);
    }
    assert!(client.stat::<u64>("bf_refusals_full") >= 6);
}
