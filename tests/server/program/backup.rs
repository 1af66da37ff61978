//! Saved sets, with and without a server.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{User, keys, list};
use crate::prelude::*;

#[test]
fn a_set_that_is_saved_under_writes_comes_back_with_all_that_it_had() {
    let cases = [(0, ""), (0, " --deletable"), (0, " --window 999"), (1, ""), (1, " --deletable")];
    for (format, kind) in cases {
        let (server, mut client) = start_with("", FORMATS[format]);
        let (user, saving) = (User::of(&server), AtomicBool::new(true));
        user.write("a", list("", 0..100_000)).run(&format!("add f a --shards 2 --capacity 100000{kind}"));
        client.family = if kind.contains("deletable") { Family::Cf } else { Family::Bf };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for round in (0..200).take_while(|_| saving.load(Relaxed)) {
                    client.add("f:1-of-2", &items(&round.to_string(), 0..1000));
                }
            });
            user.run("save f f.bloom");
            saving.store(false, Relaxed);
        });
        user.run("restore copy f.bloom");
        assert_eq!(
            user.output("check copy a --absent") + &user.output("check f a --absent --file f.bloom"),
            ""
        );
        user.fails("restore copy f.bloom", "exists already");
        user.run("restore copy f.bloom --replace");
        assert_eq!(keys(&mut client), ["copy:0-of-2", "copy:1-of-2", "f:0-of-2", "f:1-of-2"]);
    }
}

#[test]
fn a_damaged_file_and_a_failed_save_leave_everything_as_it_was() {
    let (server, mut client) = start();
    let user = User::of(&server);
    user.write("a", list("", 0..5000)).run("add f a");
    user.run("save f f.bloom");
    let (whole, mut random) = (user.read("f.bloom"), fastrand::Rng::with_seed(15));
    for at in
        (0..24).chain([whole.len() - 1, whole.len() - 9]).chain((0..10).map(|_| random.usize(..whole.len())))
    {
        let mut flipped = whole.clone();
        flipped[at] ^= 0x40;
        for bad in [flipped, whole[..at].into()] {
            user.write("bad.bloom", bad).fails("restore g bad.bloom", "bad.bloom: ");
        }
    }
    user.write("bad.bloom", [&whole[..], b"x"].concat()).fails("check f a --file bad.bloom", "damaged");
    client.run("CONFIG SET maxmemory 1");
    user.fails("restore g f.bloom", "OOM");
    assert_eq!(keys(&mut client), ["f"]);

    client.run("CONFIG SET maxmemory 0; ACL SETUSER default -bf.scandump");
    user.fails("save f f.bloom", "NOPERM");
    user.fails("save f a", "not a saved set, so it is not overwritten");
    assert_eq!((user.read("f.bloom"), user.files()), (whole, 3));
}

#[test]
fn a_set_in_a_file_needs_no_server_and_gives_a_servers_answers() {
    let (server, _client) = start();
    for kind in ["", " --deletable", " --window 999"] {
        let alone = User::alone();
        alone
            .write("a", list("", 0..9000))
            .write("b", list("", 9000..10_000))
            .write("c", list("", 0..50_000));
        alone.run(&format!("add f a --file f.bloom --shards 3{kind}"));
        alone.run("add f b --file f.bloom");
        alone.fails("add f b --file f.bloom --shards 2", "f has 3 shards, not 2");
        let found = alone.output("check f c --file f.bloom");
        assert!(
            found.starts_with(&list("", 0..10_000))
                && found.lines().count() <= 10_000 + allowed(0.01, 40_000)
        );

        let user = User::of(&server);
        user.write("f.bloom", alone.read("f.bloom"))
            .write("c", alone.read("c"))
            .run("restore f f.bloom --replace");
        assert_eq!(user.output("check f c"), found);
        if kind.contains("deletable") {
            alone.run("remove f a --file f.bloom");
            assert!(alone.output("check f a --file f.bloom").lines().count() <= allowed(0.01, 9000));
        }
    }
}

#[test]
fn a_file_of_version_1_opens() {
    let user = User::alone();
    user.write("f.bloom", std::fs::read(fixture("v2/set.bloom")).unwrap()).write("a", "a\nx\nb\nc\n");
    assert_eq!(user.output("check f a --file f.bloom"), "a\nb\nc\n");
}
