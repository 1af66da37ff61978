//! The background scan does a bounded amount of work, and leaves no other trace.

use std::time::{Duration, Instant};

use crate::prelude::*;
use crate::topology::{catch_up, follow, node};

fn wait_until_emptied(client: &mut Client, full: u64) {
    wait_until("the window has been emptied", || client.stat::<u64>("bf_bytes") < full);
}

/// Creates a window of one second with some items, and returns the bytes of all filters.
fn fill_window(client: &mut Client) -> u64 {
    client.run("MULTI; BF.INSERT f WINDOW 1 CAPACITY 100 ITEMS a b c; INFO bf");
    client.get::<(Value, redis::InfoDict)>("EXEC").1.get("bf_bytes").unwrap()
}

#[test]
fn a_high_hz_does_not_multiply_the_work() {
    const WINDOWS: u64 = 10_000;
    let (_server, mut client) = start_with("hz 500", "");
    let script = "for n = 1, ARGV[1] do redis.call('BF.INSERT', n, 'WINDOW', 1, 'ITEMS', 'x') end";
    client.run("MULTI");
    client.reply("EVAL", (script, 0, WINDOWS));
    client.run("INFO persistence");
    let mut none_yet = Instant::now();
    let (_, info): (Value, redis::InfoDict) = client.get("EXEC");
    let before: u64 = info.get("rdb_changes_since_last_save").unwrap();

    // A tick moves about 500 windows on, and ticks are 90 ms apart or more. A slow machine only does less.
    wait_until("every window has moved on", || {
        let asked = Instant::now();
        let moved = client.stat::<u64>("rdb_changes_since_last_save") - before;
        if moved == 0 {
            none_yet = asked;
        }
        let ticks = none_yet.elapsed().as_millis() as u64 / 90 + 2;
        assert!(moved <= 600 * ticks, "{moved} windows in the time of {ticks} ticks");
        moved >= WINDOWS
    });
}

#[test]
fn a_window_is_found_in_the_last_of_many_databases() {
    let (_server, mut client) = start_with("databases 1500", "");
    client.run("SELECT 1499");
    let full = fill_window(&mut client);
    wait_until_emptied(&mut client, full);
}

#[test]
fn unused_databases_of_a_valkey_cluster_are_not_allocated() {
    if !is_valkey() {
        return;
    }
    let server = node("cluster-enabled yes\ncluster-databases 256\nmaxmemory-policy volatile-lru", "");
    let mut client = server.client();
    client.run("CLUSTER ADDSLOTSRANGE 0 16383");
    wait_until("the cluster is up", || client.get::<String>("CLUSTER INFO").contains("cluster_state:ok"));
    client.run("SELECT 200; SET cached x EX 9999");
    let before: u64 = client.stat("used_memory");
    let full = fill_window(&mut client);
    wait_until_emptied(&mut client, full);
    // The scan goes on for a while after it has met the window.
    std::thread::sleep(Duration::from_millis(500));
    // The memory guard looks through the databases too.
    client.run(&format!("CONFIG SET maxmemory {}", before + (4 << 20)));
    assert_contains(client.error("BF.RESERVE large 0.01 100000000"), "OOM");
    let after: u64 = client.stat("used_memory");
    assert!(after < before + (2 << 20), "{before} bytes, then {after}");
}

#[test]
fn moving_a_window_on_is_no_use_of_its_key_on_a_primary_or_a_replica() {
    // With these settings each use adds 1, and nothing else changes the count.
    let counting = "maxmemory-policy allkeys-lfu\nlfu-log-factor 0\nlfu-decay-time 0";
    for (config, figure, expected) in [("", "IDLETIME", 1000..1200), (counting, "FREQ", 50..51)] {
        let (primary, replica) = (node(config, ""), node(config, ""));
        follow(&replica, &primary);
        let mut client = primary.client();
        let full = fill_window(&mut client);
        let payload: Vec<u8> = client.get("DUMP f");
        client.with::<()>("RESTORE f 0", (payload, "REPLACE", figure, expected.start));
        wait_until_emptied(&mut client, full);
        catch_up(&replica, &primary);
        for server in [&primary, &replica] {
            let found: u64 = server.client().get(&format!("OBJECT {figure} f"));
            assert!(expected.contains(&found), "{figure} is {found}");
        }
    }
}
