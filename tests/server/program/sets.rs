//! Creating, finding and rebuilding sets on one server.

use std::io::Write;

use super::{User, finish, keys, list};
use crate::prelude::*;

#[test]
fn a_new_set_is_sized_from_its_files_and_says_so() {
    let (server, mut client) = start();
    let user = User::of(&server);
    let said =
        user.write("a", list("", 0..600)).write("b", list("", 600..1000)).run("add f a b --error 1e-9");
    assert_eq!(
        said.summary,
        "created f for 1200 items (a fifth more than the 1000 given): plain, error rate 1e-9\n1000 items, 1000 of them new; the first is \":0\"\n"
    );
    user.pipe("add piped", b"x").unwrap();
    user.run("add given a --capacity 2e4 --window 60");
    assert_eq!(
        ["f", "piped", "given"].map(|key| client.info::<u64>(key, "CAPACITY")),
        [1200, 1_000_000, 20_000]
    );
    assert_eq!(client.info::<u64>("given", "WINDOW"), 60);
}

#[test]
fn calls_are_small_only_where_a_filter_grows() {
    let (server, mut client) = start();
    let user = User::of(&server);
    user.write("a", list("", 0..16_000));
    // 16,000 items are halved four times to reach the step, and the other half of each split goes whole.
    for (capacity, calls) in [(20_000, 1), (15_500, 5)] {
        client.run(&format!("FLUSHALL; CONFIG RESETSTAT; BF.RESERVE f 1e-9 {capacity}"));
        wait_until("it is populated", || client.get::<String>("INFO bf").contains("bytes_to_populate:0"));
        assert_contains(user.run("add f a").summary, "16000 of them new");
        let stats = client.get::<String>("INFO commandstats").to_lowercase();
        assert_contains(stats, format!("bf.bulkadd:calls={calls},"));
        assert_eq!(user.output("check f a --absent"), "");
    }
}

#[test]
fn shards_go_by_crc32_and_are_found_again_and_a_contradiction_shows_both_values() {
    for format in FORMATS {
        let (server, mut client) = start_with("", format);
        let (user, line) = (User::of(&server), "add f a --shards 3 --capacity 3000 --error 1e-9");
        user.write("a", list("", 0..5000)).run(line);
        let crc = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);
        for item in items("", 0..100) {
            assert_eq!(client.present(&format!("f:{}-of-3", crc.checksum(item.as_bytes()) % 3), &[item]), 1);
        }
        assert_eq!(user.run(line).summary, "5000 items, 0 of them new; the first is \":0\"\n");
        assert_eq!(user.write("b", list("", 4998..5002)).output("check f b"), ":4998\n:4999\n");
        assert_eq!(user.output("check --absent --shards 3 f b"), ":5000\n:5001\n");
        user.fails("add f b --shards 4", "f has 3 shards, not 4");
        user.fails("add f b --error 0.01", "f has an error rate of 1e-9, not 0.01");
        user.fails("add f b --capacity 9000", "f was created for about 2999 items, not 9000");
        user.fails("add f b --deletable", "f is plain, not deletable");
        user.fails("remove f b", "nothing can be removed");
        user.fails("check typo b", "no filter at typo");
        client.run("SET text 1; DEL f:0-of-3");
        user.fails("add text b --replace", "text is a string");
        user.fails("add f b", "the key f:0-of-3 is missing");
        user.run("add f b --replace --force");
        assert_eq!(keys(&mut client), ["f:0-of-3", "f:1-of-3", "f:2-of-3", "text"]);
    }
}

#[test]
fn a_deep_filter_gets_smaller_calls_and_a_full_one_stops_the_load() {
    let (server, mut client) = start();
    let user = User::of(&server);
    client.run("BF.RESERVE deep 0.01 70 EXPANSION 1; BF.RESERVE full 0.01 1000 NONSCALING");
    user.write("a", list("", 0..120_000)).run("add deep a");
    assert_eq!(user.output("check deep a --absent"), "");
    assert_eq!(
        user.pipe("add full a", b"").unwrap_err(),
        "stopped partway at full: non scaling filter is full\n"
    );
}

#[test]
fn readers_see_the_old_set_until_a_rebuild_is_complete_and_ctrl_c_leaves_nothing() {
    let (server, mut client) = start();
    let user = User::of(&server);
    user.pipe("add f --capacity 10 --error 1e-9", list("old", 0..1000).as_bytes()).unwrap();
    client.run("EXPIRE f 9999");
    for interrupt in [true, false] {
        let mut child = user.spawn("add f --replace --capacity 1e6");
        let mut input = child.stdin.take().unwrap();
        input.write_all(list("new", 0..100_000).as_bytes()).unwrap();
        wait_until("the rebuild is under way", || keys(&mut client).len() == 2);
        assert_eq!(client.present("f", &items("old", 0..1000)), 1000);
        if interrupt {
            std::process::Command::new("sh")
                .args(["-c", "kill -INT $0", &child.id().to_string()])
                .status()
                .unwrap();
        }
        drop(input);
        assert_eq!(finish(child).err(), interrupt.then(|| "f is left as it was: interrupted\n".into()));
        assert_eq!(keys(&mut client), ["f"]);
        assert_eq!(client.present("f", &items("new", 0..100_000)), if interrupt { 0 } else { 100_000 });
    }
    assert_eq!((client.info("f", "FILTERS"), client.info("f", "ERROR")), (1, 1e-9));
    assert!(client.get::<i64>("TTL f") > 9000);
}

#[test]
fn the_summaries_say_what_repeats_and_strangers_did() {
    let (server, _client) = start();
    let user = User::of(&server);
    user.write("a", list("", 0..1000)).write("b", ":1\nother\n");
    assert_contains(
        user.run("add f a --deletable --shards 2 --error 1e-9").summary,
        "1000 items, all of them new",
    );
    assert_contains(user.run("add f a --capacity 1200").summary, "1000 of them probably in the set already");
    assert_contains(
        user.run("remove f a").summary,
        "1000 items, 1000 of them removed; 1000 still read as present",
    );
    assert_eq!(user.run("remove f a").summary, "1000 items, 1000 of them removed; the first is \":0\"\n");
    assert_eq!(user.output("check f a"), "");
    assert_contains(
        user.pipe("add f", b":1\n:1\n").unwrap().summary,
        "2 items, 1 of them probably in the set",
    );
    user.fails("remove f b", r#"nothing was removed: f lacks at least 1 item of the list, such as "other""#);
    assert_contains(user.pipe("remove f", b":1\n:1\n:1\n").unwrap_err(), "less often than it is listed");
    assert_contains(
        user.run("remove f b --force").summary,
        "warning: the set did not hold 1 item of the list",
    );
}

#[test]
fn a_failure_names_its_cause_and_never_the_password() {
    let server = Server::new("", "").with_port().started();
    server.client().run("CONFIG SET requirepass sesame");
    let (user, port) = (User::of(&server), server.port);
    user.run(&format!("list --url redis://:sesame@127.0.0.1:{port}"));
    user.run(&format!("list --url unix://{}?password=sesame", server.path("socket").display()));
    for (line, cause) in [
        (String::from("list"), "NOAUTH"),
        (format!("list --url redis://:hunter2@127.0.0.1:{port}"), "WRONGPASS"),
        (format!("list redis://:hunter2@127.0.0.1:{port}"), "a URL goes after --url"),
        (format!("add f redis://:hunter2@127.0.0.1:{port}"), "No such file"),
        ("list --url hunter2@nowhere".into(), "--url must be like"),
        ("add f --capacity lots".into(), "such as 20000000 or 2e7"),
    ] {
        let failure = user.pipe(&line, b"").unwrap_err();
        assert!(failure.contains(cause) && !failure.contains("hunter2"), "{failure}");
    }
    User::alone().fails("list", "cannot use ");

    let mut bare = Server::new("", "");
    std::fs::write(
        bare.path("redis.conf"),
        format!("port 0\nsave \"\"\nunixsocket {:?}\n", bare.path("socket")),
    )
    .unwrap();
    bare.try_launch_as_configured().unwrap();
    User::of(&bare).fails("list", "has not loaded the Bloomline module");
}

#[test]
fn a_server_that_comes_back_without_the_first_items_is_noticed() {
    for reserve in
        ["BF.RESERVE f 0.01 1000000", "BF.RESERVE f 0.01 1000000 WINDOW 999", "CF.RESERVE f 1000000"]
    {
        let mut server = Server::start("");
        let (user, mut client) = (User::of(&server), server.client());
        client.run(&format!("{reserve}; SAVE"));
        let mut child = user.spawn("add f");
        let mut input = child.stdin.take().unwrap();
        input.write_all(list("item", 0..200_000).as_bytes()).unwrap();
        wait_until("the load is under way", || {
            client.get::<(u64,)>(&format!("{}.INFO f ITEMS", &reserve[..2])).0 > 100_000
        });
        server.restart();
        drop(input);
        assert_contains(finish(child).unwrap_err(), "f has lost some of this run's changes");
    }
}

#[test]
fn a_restore_during_a_load_and_a_restart_during_a_removal_are_noticed() {
    let mut server = Server::start("");
    let (user, mut client) = (User::of(&server), server.client());
    let items_now = |client: &mut Client| client.get::<(u64,)>("CF.INFO f ITEMS").0;
    user.write("a", list("a", 0..200_000)).run("add f a --deletable --capacity 1e6");
    user.run("save f f.bloom");
    client.run("SAVE");
    for line in ["add f", "remove f --force"] {
        let mut child = user.spawn(line);
        let mut input = child.stdin.take().unwrap();
        input.write_all(list(if line == "add f" { "b" } else { "a" }, 0..150_000).as_bytes()).unwrap();
        wait_until("the work is under way", || items_now(&mut client).abs_diff(200_000) > 100_000);
        if line == "add f" {
            user.run("restore f f.bloom --replace");
        } else {
            client = server.restart();
        }
        drop(input);
        assert_contains(finish(child).unwrap_err(), "f has lost some of this run's changes");
        user.run("restore f f.bloom --replace");
    }
}

#[test]
fn a_distinct_set_takes_any_file_twice() {
    let (server, _client) = start();
    let user = User::of(&server);
    user.write("a", list("", 0..3000)).write("b", list("", 2000..4000));
    for place in ["", " --file f.bloom"] {
        let run = |line: &str| user.run(&format!("{line}{place}")).summary;
        assert_contains(run("add f a --distinct --shards 2"), "distinct, error rate 1e-12");
        assert_eq!(run("add f a --deletable"), "3000 items, 0 of them new; the first is \":0\"\n");
        assert_eq!(run("remove f b"), "2000 items, 1000 of them removed; the first is \":2000\"\n");
        assert_eq!(run("remove f b"), "2000 items, 0 of them removed; the first is \":2000\"\n");
        assert_eq!(run("check f a"), "3000 items, 2000 of them probably present; the first is \":0\"\n");
        assert_contains(run("add f a --replace --deletable"), "distinct, error rate 1e-12");
    }
    user.fails("add g a --distinct --error 0.01", "must be at most 1e-9");
    assert_contains(user.output("list"), " distinct ");
}

#[test]
fn a_set_that_has_lost_its_first_shards_is_still_recognised() {
    for shards in [5, 200] {
        let (server, mut client) = start();
        let user = User::of(&server);
        user.write("a", list("", 0..1000)).run(&format!("add f a --shards {shards}"));
        (0..4).for_each(|index| client.run(&format!("DEL f:{index}-of-{shards}")));
        user.fails("add f a", &format!("the key f:0-of-{shards} is missing"));
        user.run("add f a --replace");
        assert_eq!(client.get::<usize>("DBSIZE"), shards);
    }
}
