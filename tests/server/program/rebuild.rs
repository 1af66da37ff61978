//! Rebuilds on one server, with writes at chosen moments.

use std::process::Child;

use super::{User, finish, keys, list};
use crate::prelude::*;

/// Prints the file `a` once the file `go` is there.
const HELD_EXPORT: &str = "touch begun; until [ -e go ]; do sleep 0.01; done; cat a";

/// Starts a rebuild, and returns when its export has begun.
fn begin(user: &User, options: &str) -> Child {
    let child =
        user.write("export", HELD_EXPORT).spawn(&format!("rebuild f --settle 0{options} -- sh export"));
    wait_until("the export has begun", || user.has("begun"));
    child
}

#[test]
fn writes_during_the_export_count_once_whether_or_not_it_saw_them() {
    for (format, options) in [(0, "--deletable --error 1e-9"), (0, "--distinct"), (1, "--deletable")] {
        let (server, mut client) = start_with("", FORMATS[format]);
        let user = User::of(&server);
        user.pipe(&format!("add f {options}"), b"kept\ngone\ngone-unseen\n").unwrap();
        let child = begin(user.write("a", "kept\nseen\ngone-unseen\nbrief\n"), "");
        client.run("CF.INSERT f ITEMS seen unseen brief; CF.DEL f gone; CF.MDEL f gone-unseen brief; CF.ADDNX f kept");
        client.with::<()>("CF.ADD f", b"two\nlines");
        user.write("go", "");
        finish(child).unwrap();
        let copies = ["kept", "seen", "unseen", "two\nlines", "gone", "gone-unseen", "brief"];
        assert_eq!(
            copies.map(|item| client.with::<u8>("CF.COUNT f", item)),
            [1, 1, 1, 1, 0, 0, 0],
            "{options}"
        );
        assert_eq!(keys(&mut client), ["f"]);
    }
}

#[test]
fn a_lost_set_is_rebuilt_with_the_writes_that_failed_and_reads_as_lost_until_then() {
    let (server, mut client) = start();
    let user = User::of(&server);
    let child = begin(user.write("a", "kept\ngone\n"), " --deletable --error 1e-9");
    for line in [
        "CF.INSERT f NOCREATE ITEMS new",
        "CF.INSERT f NOCREATE ITEMS new",
        "CF.BULKEXISTS f MUSTEXIST LINES a",
    ] {
        assert_eq!(client.error(line), "ERR not found");
    }
    client.error("CF.DEL f gone");
    user.write("go", "");
    finish(child).unwrap();
    assert_eq!(["kept", "new", "gone"].map(|item| client.with::<u8>("CF.COUNT f", item)), [1, 1, 0]);
}

#[test]
fn a_rebuild_that_fails_or_looks_wrong_changes_nothing() {
    let (server, mut client) = start();
    let user = User::of(&server);
    user.write("a", list("", 0..1000)).write("cut", list("", 0..400)).run("add f a --shards 3");
    user.write("fails", "cat a; exit 3").run("add small cut --shards 3");
    user.run("save small small.bloom");
    let before = client.digest();
    for (line, cause) in [
        ("rebuild f --settle 0 -- sh fails", "f is left as it was: the command failed, with exit status: 3"),
        ("rebuild f --settle 0 --capacity 2000 -- sh fails", "the command failed"),
        ("rebuild f --settle 0 -- no-such-program", "cannot run no-such-program"),
        ("rebuild f --settle 0 --capacity 2000 -- cat cut", "400 items, under half"),
        ("add f cut --replace", "400 items, under half"),
        ("restore f small.bloom --replace", "under half"),
        (
            "add f a --replace --shards 4",
            "f has 3 shards, and with 4 its applications would ask keys that are gone",
        ),
    ] {
        user.fails(line, cause);
        assert_eq!(client.digest(), before, "{line}");
    }
    user.run("add f cut --replace --force");
}

#[test]
fn other_shards_get_the_expiry_and_the_writes_of_the_old_ones() {
    let (server, mut client) = start();
    let user = User::of(&server);
    client.run("BF.RESERVE f 1e-9 100; EXPIRE f 9999");
    let child = begin(user.write("a", list("a", 0..100)), " --shards 3 --force");
    client.add("f", &items("b", 0..5000));
    user.write("go", "").write("b", list("b", 0..5000));
    finish(child).unwrap();
    assert_eq!(keys(&mut client), ["f:0-of-3", "f:1-of-3", "f:2-of-3"]);
    assert_eq!(user.output("check f b --absent"), "");
    assert!(client.get::<i64>("TTL f:2-of-3") > 9000);
}

#[test]
fn a_rebuild_keeps_how_the_set_grows() {
    let (server, mut client) = start();
    let user = User::of(&server);
    user.write("a", list("", 0..100));
    for (reserve, selectors) in [
        ("BF.RESERVE f 0.001 5000 NONSCALING", &["EXPANSION", "CAPACITY", "ERROR"][..]),
        ("BF.RESERVE f 0.001 5000 EXPANSION 7", &["EXPANSION"]),
        ("BF.RESERVE f 0.001 5000 WINDOW 99", &["WINDOW", "CAPACITY"]),
        ("CF.RESERVE f 5000 EXPANSION 0 BUCKETSIZE 4", &["EXPANSION", "CAPACITY", "BUCKETSIZE"]),
    ] {
        let state = |client: &mut Client| -> Vec<Value> {
            selectors
                .iter()
                .map(|selector| client.get(&format!("{}.INFO f {selector}", &reserve[..2])))
                .collect()
        };
        client.run(&format!("DEL f; {reserve}"));
        let before = state(&mut client);
        user.run("add f a --replace");
        assert_eq!((state(&mut client), client.get::<i64>("TTL f")), (before, -1), "{reserve}");
    }
}

#[test]
fn two_rebuilds_cannot_overlap_and_one_that_is_killed_leaves_nothing_after_its_lease() {
    let (server, mut client) = start();
    let user = User::of(&server);
    user.write("a", list("", 0..100)).run("add f a");
    let mut child = begin(&user, " --capacity 1000");
    wait_until("the temporary key is there", || keys(&mut client).len() == 2);
    user.fails("add f a --replace", "another rebuild is recording");
    child.kill().unwrap();
    child.wait().unwrap();
    user.write("go", "");
    wait_until("the key's lease has ended", || keys(&mut client) == ["f"]);
    wait_until("the record's lease has ended", || user.pipe("add f a --replace", b"").is_ok());
}

#[test]
fn a_write_of_the_whole_filter_makes_the_rebuild_start_over() {
    for line in
        ["BF.CLEAR f", "FLUSHDB", "SWAPDB 0 1", "COPY other f REPLACE", "BF.MERGE f other", "DEBUG RELOAD"]
    {
        let (server, mut client) = start();
        let user = User::of(&server);
        client.run("BF.INSERT f SEED 1 ITEMS a; BF.INSERT other SEED 1 ITEMS b");
        let child = begin(user.write("a", "a\nb\n"), "");
        client.run(line);
        user.write("go", "");
        assert_contains(finish(child).unwrap().summary, "starting over");
        assert_eq!(user.output("check f a --absent"), "");
    }
}

#[test]
fn a_user_who_may_not_rename_is_stopped_before_the_old_set_is_touched() {
    let (server, mut client) = start();
    let user = User::of(&server);
    user.write("a", list("", 0..100)).run("add f a");
    client.run("ACL SETUSER default -rename");
    user.fails("add f a --replace", "f is left as it was");
    assert_eq!((keys(&mut client), user.output("check f a --absent")), (vec!["f".into()], "".into()));
}

#[test]
fn an_item_that_had_two_copies_outlasts_one_deletion() {
    let (server, mut client) = start();
    let user = User::of(&server);
    client.run("CF.INSERT f ITEMS x x");
    let child = begin(user.write("a", "x\n"), "");
    client.run("CF.DEL f x");
    user.write("go", "");
    finish(child).unwrap();
    assert_eq!(client.get::<u8>("CF.COUNT f x"), 1);
}

#[test]
fn a_larger_set_gets_the_adds_that_the_full_one_refused() {
    let (server, mut client) = start();
    let user = User::of(&server);
    client.run("BF.INSERT f CAPACITY 2 ERROR 1e-9 NONSCALING ITEMS a b");
    let child = begin(user.write("a", "a\nb\n"), " --capacity 1000");
    assert_contains(client.error("BF.ADD f c"), "full");
    user.write("go", "");
    finish(child).unwrap();
    assert!(client.get::<bool>("BF.EXISTS f c"));
}

#[test]
fn a_shard_that_was_created_again_with_the_defaults_is_not_the_model() {
    let (server, mut client) = start();
    let user = User::of(&server);
    user.write("a", list("", 0..100)).run("add f a --distinct --shards 2");
    client.run("DEL f:0-of-2; CF.ADD f:0-of-2 x");
    assert_contains(user.run("add f a --replace").summary, "distinct, error rate 1e-12");
}
