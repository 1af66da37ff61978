//! `bloomline list`.

use serde_json::json;

use super::{User, list};
use crate::prelude::*;
use crate::topology::cluster_with;

fn names(user: &User, line: &str) -> Vec<String> {
    let sets: Vec<serde_json::Value> =
        serde_json::from_slice(&user.spawn(line).wait_with_output().unwrap().stdout).unwrap();
    sets.iter().map(|set| set["name"].as_str().unwrap().into()).collect()
}

#[test]
fn list_shows_each_set_once_and_marks_those_worth_rebuilding() {
    let (server, mut client) = start();
    let user = User::of(&server);
    user.write("a", list("", 0..1000)).run("add sharded a --shards 3 --deletable");
    user.run("add grown a --capacity 100 --error 1e-9");
    client.run("SET text 1; BF.RESERVE part:0-of-2 0.01 100; BF.RESERVE roomy\x1b 0.01 1000000; BF.RESERVE w 0.01 100 WINDOW 60");
    let sets: Vec<serde_json::Value> = serde_json::from_str(&user.output("list --json")).unwrap();
    let seen: Vec<_> = sets
        .iter()
        .map(|set| json!([set["name"], set["kind"], set["shards"], set["items"], set["rebuild"]]))
        .collect();
    let expected = json!([
        ["grown", "plain", 1, 1000, "outgrown"],
        ["part", "plain", 2, 0, "incomplete"],
        ["roomy\x1b", "plain", 1, 0, "mostly empty"],
        ["sharded", "deletable", 3, 1000, null],
        ["w", "window", 1, 0, null]
    ]);
    assert_eq!(json!(seen), expected);
    let table = user.output("list");
    assert!(table.starts_with("NAME ") && table.lines().count() == 6 && !table.contains('\x1b'), "{table}");
}

#[test]
fn a_pattern_and_problems_choose_sets_and_odd_names_stay_apart() {
    let (server, mut client) = start();
    let user = User::of(&server);
    user.pipe("add ab --shards 2 --capacity 100", b"x").unwrap();
    client.run("BF.ADD abc x; CF.ADD b\u{202e} x");
    for key in [b"\xfe", b"\xff"] {
        client.with::<()>("BF.ADD", (key, "x"));
    }
    assert_eq!(names(&user, "list --json"), ["ab", "abc", "b\u{202e}", r"\xFE", r"\xFF"]);
    assert_eq!(names(&user, "list ab --json"), ["ab"]);
    assert_eq!(names(&user, "list a* --json"), ["ab", "abc"]);
    assert!(
        ["list", "list --json", "list --prometheus"]
            .iter()
            .all(|line| !user.output(line).contains('\u{202e}'))
    );
    assert_eq!(user.output("list --problems --json"), "[]\n");
    client.run("DEL ab:1-of-2");
    user.fails("list --problems", "1 set in need of care");
    assert_eq!(names(&user, "list --problems --json"), ["ab"]);
    assert_contains(
        user.output("list --prometheus"),
        "bloomline_missing_shards{name=\"ab\",kind=\"plain\",shards=\"2\"} 1\n",
    );
}

#[test]
fn more_sets_than_a_page_are_each_shown_once() {
    let (server, mut client) = start();
    client.with::<()>("EVAL", ("for n = 1, 12000 do redis.call('BF.ADD', 'reader:' .. n, 'x') end", 0));
    let user = User::of(&server);
    assert_eq!((user.output("list").lines().count(), names(&user, "list --json").len()), (12_001, 12_000));
}

#[test]
fn on_a_cluster_it_shows_where_shards_lie_and_names_a_node_that_is_away() {
    let mut nodes = cluster_with(3, "cluster-require-full-coverage no");
    let user = User::of(&nodes[0]);
    user.pipe("add spam --shards 12", b"x").unwrap();
    assert_contains(user.output("list"), "6+1+5");
    nodes[2].kill();
    user.fails("list", &format!("127.0.0.1:{} did not answer", nodes[2].port));
    assert_eq!(names(&user, "list --json"), ["spam"]);
}

#[test]
#[ignore = "needs Python: make test-clients"]
fn clients_of_prometheus_parse_the_metrics() {
    let (server, mut client) = start();
    client.with::<()>("BF.ADD", ("a\"b\\c\n", "x"));
    let script = "import sys; from prometheus_client.parser import text_string_to_metric_families as parse; \
        print([(it.name, len(it.samples)) for it in parse(sys.argv[1])][::8])";
    let parsed = crate::system::clients::python()
        .args(["-c", script, &User::of(&server).output("list --prometheus")])
        .output();
    assert_eq!(parsed.unwrap().stdout, b"[('bloomline_items', 1), ('bloomline_node_up', 1)]\n");
}
