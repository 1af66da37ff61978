//! BF.MERGE, BF.CLEAR, BF.PLAN and the further fields of BF.INFO.

use std::collections::HashMap;

use crate::prelude::*;

#[test]
fn merging_gives_the_union_and_keeps_the_destinations_expiry() {
    let (_server, mut client) = start();
    for (key, numbers) in [("a", 0..4000), ("b", 3000..7000), ("c", 7000..10_000)] {
        client.run(&format!("BF.RESERVE {key} 0.01 10000 SEED 42"));
        client.add(key, &items("x", numbers));
    }
    client.run("EXPIRE a 999; BF.MERGE new a b c; BF.MERGE a a b c b");
    for key in ["new", "a"] {
        assert_eq!(client.present(key, &items("x", 0..10_000)), 10_000);
        assert!(client.with::<u64>("BF.CARD", key).abs_diff(10_000) < 200);
    }
    assert!(client.get::<i64>("TTL a") > 900);
}

#[test]
fn a_merge_that_cannot_be_made_says_why_and_changes_nothing() {
    let (_server, mut client) = start();
    client.run("BF.RESERVE a 0.01 1000 SEED 1");
    client.add("a", &items("a", 0..900));
    for (arguments, cause) in [
        ("0.01 1000", "differ in SEED"),
        ("0.02 1000 SEED 1", "differ in error rate"),
        ("0.01 1001 SEED 1", "differ in capacity"),
        ("0.01 1000 SEED 1 EXPANSION 3", "differ in EXPANSION"),
        ("0.01 1000 SEED 1 NONSCALING", "differ in NONSCALING"),
        ("0.01 1000 SEED 1 WINDOW 999", "differ in WINDOW"),
        ("0.01 1000 SEED 1", "reserve each filter with the capacity of the whole union"),
    ] {
        client.run(&format!("DEL b; BF.RESERVE b {arguments}"));
        client.add("b", &items("b", 0..900));
        let digest = client.digest();
        assert_contains(client.error("BF.MERGE a b"), cause);
        assert_contains(client.error("BF.MERGE new a b"), cause);
        assert_eq!(client.digest(), digest);
    }
    assert_contains(client.error("BF.MERGE a missing"), "a source key does not exist");
}

#[test]
fn clearing_goes_back_to_the_first_layer_and_keeps_parameters_and_expiry() {
    for (format, options) in [(FORMATS[0], "EXPANSION 3"), (FORMATS[0], "WINDOW 4e9"), (FORMATS[1], "")] {
        let (_server, mut client) = start_with("", format);
        client.run(&format!("BF.RESERVE f 0.001 50 {options}; EXPIRE f 999"));
        let fresh: Value = client.get("BF.INFO f ALL");
        client.add("f", &items("x", 0..2000));
        client.run("BF.CLEAR f");
        assert_eq!(client.get::<Value>("BF.INFO f ALL"), fresh);
        assert_eq!(client.present("f", &items("x", 0..2000)), 0);
        assert_eq!(client.stat::<u64>("bf_bytes"), client.info::<u64>("f", "SIZE"));
        assert!(client.get::<i64>("TTL f") > 900);
        assert_eq!(client.error("BF.CLEAR missing"), "ERR not found");
    }
}

#[test]
fn a_plan_is_what_reserve_and_the_next_growth_step_take() {
    for (format, arguments) in
        [(0, "0.01 100"), (0, "1e-6 5000 EXPANSION 4"), (0, "1e-13 9000 WINDOW 4e9"), (1, "0.001 700")]
    {
        let (_server, mut client) = start_with("", FORMATS[format]);
        let plan: HashMap<String, f64> = client.get(&format!("BF.PLAN {arguments}"));
        assert_eq!(client.stat::<u8>("bf_filters"), 0);
        client.run(&format!("BF.RESERVE f {arguments}"));
        assert_eq!(client.info::<f64>("f", "SIZE"), plan["Size"]);
        let bits = plan["Size at capacity"] * 8.0 / client.info::<f64>("f", "CAPACITY");
        assert!((plan["Bits per item"] - bits).abs() < 1e-9);
        let mut batch = 0..;
        while client.info::<u8>("f", "FILTERS") == 1 {
            client.add("f", &items(&batch.next().unwrap().to_string(), 0..50));
        }
        assert_eq!(client.info::<f64>("f", "SIZE"), plan["Size"] + plan["Next growth size"]);
    }
    let (_server, mut client) = start_with("maxmemory 10mb", "");
    let plan: HashMap<String, Option<f64>> = client.get("BF.PLAN 0.01 1e12 NONSCALING");
    assert!(plan["Size"] > Some(1e12) && plan["Next growth size"].is_none());
}

#[test]
fn a_window_starts_at_its_planned_size_and_grows_gradually_to_that_at_capacity() {
    for capacity in [200, 9000, 200_000] {
        let (_server, mut client) = start();
        let plan: HashMap<String, f64> = client.get(&format!("BF.PLAN 0.01 {capacity} WINDOW 4e9"));
        client.run(&format!("BF.RESERVE f 0.01 {capacity} WINDOW 4e9"));
        assert_eq!(client.info::<f64>("f", "SIZE"), plan["Size"]);
        let most = plan["Size at capacity"];
        assert!((plan["Bits per item"] - most * 8.0 / capacity as f64).abs() < 1e-9);
        client.add("f", &items("x", 0..capacity / 5));
        let early: f64 = client.info("f", "SIZE");
        // A steady flow keeps five slices, each of a quarter of the capacity.
        client.add("f", &items("x", 0..capacity * 5 / 4));
        let full: f64 = client.info("f", "SIZE");
        assert!(plan["Size"] < early && early < full, "{early}, {full}");
        assert!((full / most - 1.0).abs() < 0.15, "{full} bytes, {plan:?}");
        assert_eq!(client.info::<u8>("f", "FILTERS"), 1);
    }
}

#[test]
fn info_has_five_fields_unless_asked_for_more() {
    let (_server, mut client) = start();
    client.run("BF.RESERVE f 0.5 1000 SEED 9223372036854775807; BF.ADD g x; BF.ADD h x");
    assert_eq!(client.get::<HashMap<String, Value>>("BF.INFO f").len(), 5);
    assert_eq!(client.get::<HashMap<String, Value>>("BF.INFO f all").len(), 10);
    assert_eq!((client.info("f", "ERROR"), client.info("f", "CURRENTERROR")), (0.5, 0.0));
    assert_eq!((client.info("f", "SEED"), client.info("f", "WINDOW")), (i64::MAX, None::<u8>));
    assert_ne!(client.info::<u64>("g", "SEED"), client.info::<u64>("h", "SEED"));
    assert_contains(client.error("BF.RESERVE k 0.1 9 SEED -1"), "SEED must be a whole number");
}
