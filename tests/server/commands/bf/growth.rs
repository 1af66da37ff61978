//! How large a call makes the filter that it creates, and how growth is reported.

use crate::host::aof::let_a_generation_pass;
use crate::prelude::*;
use crate::topology::{assert_same, follow, node};

fn layers_and_capacity(client: &mut Client, key: &str) -> (u64, u64) {
    (client.info(key, "FILTERS"), client.info(key, "CAPACITY"))
}

/// The keyspace events that `change` publishes for the key `f`.
fn events(server: &Server, change: impl FnOnce(&mut Client)) -> Vec<String> {
    let (mut writer, mut listener) = (server.client(), server.client());
    let mut listener = listener.connection.as_pubsub();
    listener.subscribe(&["__keyspace@0__:f", "end"]).unwrap();
    change(&mut writer);
    writer.run("PUBLISH end now");
    std::iter::repeat_with(|| listener.get_message().unwrap())
        .take_while(|message| message.get_channel_name() != "end")
        .map(|message| message.get_payload().unwrap())
        .collect()
}

#[test]
fn bulkadd_sizes_a_new_filter_for_its_items() {
    for format in FORMATS {
        let (primary, replica) = (node("", &format!("{format} INITIAL_SIZE 500")), node("", ""));
        follow(&replica, &primary);
        let (mut client, members) = (primary.client(), items("x", 0..20_000));
        client.with::<()>("BF.BULKADD lines LINES", members.join("\n"));
        client
            .with::<()>("BF.BULKADD width WIDTH 4", (0..3000).flat_map(u32::to_le_bytes).collect::<Vec<_>>());
        client.with::<()>("BF.BULKADD few LINES", members[..10].join("\n"));
        for (key, capacity) in [("lines", 20_000), ("width", 3000), ("few", 500)] {
            assert_eq!(layers_and_capacity(&mut client, key), (1, capacity), "{format}: {key}");
        }
        assert_eq!(client.present("lines", &members), members.len());
        assert_same(&replica, &primary);
    }
}

#[test]
fn madd_and_insert_size_a_new_native_filter_for_their_items() {
    // From a capacity of 100, 5,000 items take six layers.
    let (sized, grown) = ((1, 5000), (6, 6300));
    for (format, expected) in [(FORMATS[0], sized), (FORMATS[1], grown)] {
        let (primary, replica) = (node("", format), node("", "INITIAL_SIZE 7"));
        follow(&replica, &primary);
        let (mut client, members) = (primary.client(), items("x", 0..5000));
        for line in
            ["BF.MADD madd", "BF.INSERT insert ERROR 0.001 ITEMS", "BF.INSERT explicit CAPACITY 100 ITEMS"]
        {
            client.with::<()>(line, &members);
        }
        client.run("BF.MADD few a b c");
        for key in ["madd", "insert"] {
            assert_eq!(layers_and_capacity(&mut client, key), expected, "{format}: {key}");
        }
        assert_eq!(layers_and_capacity(&mut client, "few"), (1, 100));
        assert!(client.info::<u64>("explicit", "FILTERS") > 1);
        assert_same(&replica, &primary);
    }
}

#[test]
fn bulkadd_takes_the_creation_options_of_insert() {
    for format in FORMATS {
        let (primary, replica) = (node("", format), node("", ""));
        follow(&replica, &primary);
        let (mut client, members) = (primary.client(), items("x", 0..300));
        let mut choices = vec!["CAPACITY 50 ERROR 0.001 EXPANSION 4", "NONSCALING CAPACITY 1000"];
        if format == FORMATS[0] {
            choices.extend(["CAPACITY 400 SEED 7", "WINDOW 4294967295 CAPACITY 4000 SEED 8"]);
        }
        for options in choices {
            client.run("DEL bulk inserted");
            client.with::<()>(&format!("BF.BULKADD bulk {options} COUNT LINES"), members.join("\n"));
            client.with::<()>(&format!("BF.INSERT inserted {options} ITEMS"), &members);
            // The options are ignored once the key exists.
            client.run("BF.BULKADD bulk CAPACITY 9 ERROR 0.1 LINES x:0");
            let seed = options.contains("SEED").then_some("SEED");
            for field in ["CAPACITY", "FILTERS", "ERROR", "EXPANSION", "WINDOW"].into_iter().chain(seed) {
                assert_eq!(
                    client.reply("BF.INFO bulk", field),
                    client.reply("BF.INFO inserted", field),
                    "{options}: {field}"
                );
            }
            assert_eq!(client.present("bulk", &members), members.len());
            assert_same(&replica, &primary);
        }
        assert_contains(client.error("BF.BULKEXISTS bulk CAPACITY 9 LINES x"), "Unknown argument");
    }
}

#[test]
fn a_call_that_adds_layers_publishes_one_event_and_each_layer_is_counted() {
    for format in FORMATS {
        let (server, mut client) = start_with("notify-keyspace-events Kg", format);
        let mut check = |line: &str, more: &[String], expected: &[&str], growths: u64| {
            assert_eq!(events(&server, |client| client.with(line, more)), expected, "{line}");
            assert_eq!(client.stat::<u64>("bf_growths"), growths, "{line}");
        };
        let (added, grown) = (["bloom.add"], ["bloom.add", "bloom.grow"]);
        // The layers hold 10, 30, 70, 150, 310 and 630 items in all.
        server.client().run("BF.RESERVE f 1e-9 10");
        check("BF.MADD f", &items("x", 0..100), &grown, 3);
        check("BF.MADD f", &items("x", 100..150), &added, 3);
        check("BF.ADD f", &items("x", 150..151), &grown, 4);
        check("BF.BULKADD f LINES", &[items("x", 151..400).join("\n")], &grown, 5);
        check("BF.MADD f", &items("x", 0..400), &[], 5);
        check("DEL f", &[], &["del"], 5);
        let created = ["bloom.reserve", "bloom.add", "bloom.grow"];
        check("BF.INSERT f CAPACITY 10 ERROR 1e-9 ITEMS", &items("x", 0..20), &created, 6);
    }
}

#[test]
fn a_windows_burst_is_growth_and_its_next_generation_is_not() {
    let (server, mut client) = start_with("notify-keyspace-events Kg", "");
    client.run("BF.INSERT f ERROR 1e-9 WINDOW 1 ITEMS a");
    let_a_generation_pass();
    assert_eq!(events(&server, |client| client.run("BF.ADD f b")), ["bloom.advance", "bloom.add"]);
    assert_eq!(client.stat::<u64>("bf_growths"), 0);

    client.run("DEL f; BF.RESERVE f 0.01 100 WINDOW 4294967295");
    assert_eq!(
        events(&server, |client| client.with("BF.MADD f", items("x", 0..1000))),
        ["bloom.add", "bloom.grow"]
    );
    assert_eq!(client.stat::<u64>("bf_growths"), client.info::<u64>("f", "FILTERS") - 1);
}
