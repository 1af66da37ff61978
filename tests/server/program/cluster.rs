//! Sets on a cluster, through resharding and a failover.

use std::io::Write;

use super::{User, finish, keys, list};
use crate::prelude::*;
use crate::topology::{cluster, id};

const ITEMS: usize = 1_500_000;

/// Feeds the list to the program, and calls `meanwhile` when the program has half of it.
fn feed(user: &User, line: &str, meanwhile: impl FnOnce()) -> String {
    let (mut child, text) = (user.spawn(line), user.read("a"));
    let (mut input, (first, second)) = (child.stdin.take().unwrap(), text.split_at(text.len() / 2));
    let _ = input.write_all(first);
    meanwhile();
    let _ = input.write_all(second);
    drop(input);
    finish(child).unwrap().summary
}

#[test]
fn every_command_works_on_a_cluster_and_during_a_resharding() {
    let nodes = cluster(3);
    let (user, other) = (User::of(&nodes[0]), User::of(&nodes[2]));
    user.write("a", list("phone", 0..ITEMS)).run("add f --shards 12 --capacity 2e6");
    assert!(nodes.iter().all(|node| node.client().get::<u8>("DBSIZE") > 0));
    let (mut source, mut target) = (nodes[0].client(), nodes[1].client());
    let key = keys(&mut source).remove(0);
    let slot: u16 = source.with("CLUSTER KEYSLOT", &key);
    feed(&user, "add f", || {
        target.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(&nodes[0])));
        source.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(&nodes[1])));
        source.run(&format!("MIGRATE 127.0.0.1 {} {key} 0 5000", nodes[1].port));
    });
    let settle = format!("CLUSTER SETSLOT {slot} NODE {}", id(&nodes[1]));
    let summary = feed(&user, "check f --absent", || {
        [1, 0, 2].into_iter().for_each(|node| nodes[node].client().run(&settle))
    });
    assert_contains(summary, "1500000 items, 0 of them absent");

    user.run("add f a --replace");
    user.run("save f f.bloom");
    user.run("restore g}{ f.bloom");
    assert_eq!(user.output("check g}{ a --absent"), "");
    assert_eq!(nodes.iter().map(|node| keys(&mut node.client()).len()).sum::<usize>(), 24);
    assert_eq!(other.output("list").lines().count(), 3);

    nodes.iter().for_each(|node| node.client().run("CONFIG SET proto-max-bulk-len 1mb"));
    assert_contains(user.run("add big --capacity 3e6").summary, "MIGRATE moves at most 1.0 MB");
    assert_contains(user.run("add phones --shards 6").summary, "of the 6 shards; --shards ");
    user.run("add auto --capacity 3e6 --shards auto");
    let on_each: Vec<_> =
        nodes.iter().map(|node| node.client().get::<Vec<String>>("KEYS auto:*").len()).collect();
    let all: usize = on_each.iter().sum();
    assert!(all >= 4 && on_each.iter().all(|&count| count * 12 <= all * 5), "{on_each:?}");
}

#[test]
fn a_load_and_a_removal_lose_nothing_when_their_primaries_are_killed() {
    let mut nodes = cluster(6);
    let user = User::of(&nodes[0]);
    user.write("a", list("phone", 0..ITEMS)).write("kept", list("kept", 0..200_000));
    user.run("add f kept --deletable --shards 6 --capacity 2e6");
    feed(&user, "add f", || nodes[0].kill());

    let user = User { url: User::of(&nodes[2]).url, ..user };
    assert_eq!(user.output("check f a --absent"), "");
    feed(&user, "remove f --force", || nodes[1].kill());
    assert_eq!(user.output("check f kept --absent"), "");
    assert_contains(user.output("list --json"), r#""items":200000,"#);
}
