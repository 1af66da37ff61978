//! The Lua examples.

use crate::prelude::*;

#[test]
fn add_and_check_adds_once_and_finds_the_item() {
    let (_server, mut client) = start();
    let script = include_str!("../../../examples/add_and_check.lua");
    assert_eq!(client.with::<[u8; 3]>("EVAL", (script, 1, "bloom", "redis", "nonxist")), [1, 1, 0]);
    assert_eq!(client.with::<[u8; 3]>("EVAL", (script, 1, "bloom", "redis", "redis")), [0, 1, 1]);
}

#[test]
fn the_cache_guard_stops_unknown_ids_and_lets_everything_through_without_its_filter() {
    let (_server, mut client) = start();
    let script = include_str!("../../../examples/cache_guard.lua");
    let ask = |client: &mut Client, id: u8| {
        client.with::<Vec<String>>("EVAL", (script, 2, "ids", format!("user:{id}"), id))
    };
    assert_eq!(ask(&mut client, 3), ["miss"]);
    client.run("BF.RESERVE ids 1e-9 100; BF.MADD ids 1 2; SET user:1 cached");
    assert_eq!([1, 2, 3].map(|id| ask(&mut client, id).join(" ")), ["hit cached", "miss", "unknown"]);
}

#[test]
fn the_metrics_script_gives_names_and_numbers_in_turn() {
    let (_server, mut client) = start();
    client.run("BF.ADD f x");
    let fields: std::collections::HashMap<String, u64> =
        client.with("EVAL", (include_str!("../../../examples/metrics.lua"), 0));
    assert_eq!((fields["bf_filters"], fields["bf_refusals"]), (1, 0));
}
