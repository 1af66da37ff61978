//! The memory guard refuses what does not fit, and nothing else.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::process::Command;
use std::time::Duration;

use crate::prelude::*;
use crate::topology::node;

pub const MIB: u64 = 1 << 20;
const VOLATILE: &str = "maxmemory 64mb\nmaxmemory-policy volatile-lru";

/// The BF.RESERVE of a filter that takes about this many MiB.
pub fn reserve(client: &mut Client, key: &str, mib: u64) -> String {
    let plan: HashMap<String, f64> = client.get("BF.PLAN 0.01 100000000");
    format!("BF.RESERVE {key} 0.01 {:.0}", (mib * MIB) as f64 * 1e8 / plan["Size"])
}

#[track_caller]
pub fn assert_fits(client: &mut Client, key: &str, mib: u64) {
    let line = reserve(client, key, mib);
    client.run(&line);
}

#[track_caller]
fn assert_refused(client: &mut Client, mib: u64, limit: &str) {
    let line = reserve(client, "refused", mib);
    assert_contains(client.error(&line), limit);
}

/// Sets the MiB that the mock machine has available.
pub fn set_available(server: &Server, mib: u64) {
    let (total, free) = (64 << 20, mib << 10);
    let text = format!("MemTotal: {total} kB\nMemFree: {free:12} kB\nMemAvailable: {free:12} kB\n");
    // The text keeps its length and the file is not emptied, so the server never reads half of it.
    let file = fs::File::options().write(true).create(true).truncate(false).open(server.path("meminfo"));
    file.unwrap().write_all(text.as_bytes()).unwrap();
}

/// A server that sees mock files in /proc, through a mount namespace of its own. They show a
/// machine with `available` MiB, and a cgroup with `limit` MiB of which processes hold `anonymous`.
/// The figures stay as they are, whatever the server then allocates. With under 128 MiB to spare,
/// the server populates nothing.
pub fn on_mock_machine(available: u64, limit: u64, anonymous: u64) -> Option<(Server, Client)> {
    let mut server = Server::new("", "");
    let cgroup = server.path("hierarchy");
    fs::create_dir(&cgroup).unwrap();
    set_available(&server, available);
    let (limit, anonymous) = (limit * MIB, anonymous * MIB);
    for (name, text) in [
        ("cgroup", "0::/\n".into()),
        ("mountinfo", format!("2 1 0:2 / {} rw - cgroup2 cgroup2 rw\n", cgroup.display())),
        ("hierarchy/memory.max", format!("{limit}\n")),
        // The page cache, which the kernel can drop, fills the rest of the cgroup.
        ("hierarchy/memory.current", format!("{limit}\n")),
        ("hierarchy/memory.stat", format!("anon {anonymous}\nfile {}\n", limit - anonymous)),
    ] {
        fs::write(server.path(name), text).unwrap();
    }
    let mounts = [("meminfo", "/proc"), ("cgroup", "/proc/$$"), ("mountinfo", "/proc/$$")]
        .map(|(name, folder)| format!("mount --bind {:?} {folder}/{name}", server.path(name)))
        .join(" && ");
    let trial = Command::new("unshare").args(["-rm", "sh", "-c", &mounts]).output();
    if !trial.as_ref().is_ok_and(|trial| trial.status.success()) {
        println!("skipped: cannot mount files in a private namespace: {trial:?}");
        return None;
    }
    server.prelude = format!(r#"exec unshare -rm sh -c '{mounts} && exec "$0" "$1"' "$0" "$1""#);
    server.launch();
    let client = server.client();
    Some((server, client))
}

/// Reserves 300 filters of 680 KB, which is three times `maxmemory`, and gives each a TTL.
fn reserve_expiring_filters(client: &mut Client, prefix: &str) {
    for key in items(prefix, 0..300) {
        client.run(&format!("BF.RESERVE {key} 0.01 500000; EXPIRE {key} 9999"));
    }
    assert!(client.stat::<u64>("evicted_keys") > 150);
}

#[test]
fn a_volatile_policy_evicts_filters_with_a_ttl_for_new_ones() {
    for format in FORMATS {
        let (_server, mut client) = start_with(VOLATILE, format);
        reserve_expiring_filters(&mut client, "before");
        client.run("CONFIG RESETSTAT");
        reserve_expiring_filters(&mut client, "after");
    }
}

#[test]
fn a_volatile_policy_with_little_to_evict_refuses_what_is_not_free() {
    let filters = items("BF.RESERVE large", 0..4).join(" 0.01 10000000;") + " 0.01 10000000";
    for persistent in ["DEBUG POPULATE 50000 key 1000", &filters] {
        let (_server, mut client) = start_with("maxmemory-policy volatile-lru", "");
        // An eviction in the past says nothing about what can be evicted now.
        client.run("SET evicted x EX 9999; CONFIG SET maxmemory 1");
        wait_until("a key is evicted", || client.stat::<u64>("evicted_keys") == 1);
        client.run(&format!("CONFIG SET maxmemory 0; {persistent}"));
        client.run("SET a x EX 9999; SET b x EX 9999; SET c x EX 9999");
        let most = client.stat::<u64>("used_memory") + MIB;
        client.run(&format!("CONFIG SET maxmemory {most}"));
        for mib in [20, 2] {
            assert_refused(&mut client, mib, "maxmemory");
        }
        client.run("SET other value");
    }
}

#[test]
fn one_script_cannot_take_a_cache_far_past_maxmemory() {
    for capacity in [500_000, 45_000, 5_000_000] {
        let (_server, mut client) = start_with("maxmemory 64mb\nmaxmemory-policy allkeys-lru", "");
        // The server evicts nothing while a script runs. The filters would take 270 MB.
        let script = "for n = 1, 2e8 / ARGV[1] do redis.pcall('BF.RESERVE', n, 0.01, ARGV[1]) end \
            return redis.call('INFO', 'memory')";
        let info: redis::InfoDict = client.with("EVAL", (script, 0, capacity));
        let used: u64 = info.get("used_memory").unwrap();
        assert!((32 * MIB..64 * MIB * 13 / 10).contains(&used), "{used} bytes in filters for {capacity}");
    }
}

#[test]
fn an_empty_cache_takes_a_filter_of_nine_tenths_of_maxmemory() {
    let (_server, mut client) = start_with("maxmemory 70mb\nmaxmemory-policy allkeys-lru", "");
    assert_fits(&mut client, "f", 63);
    client.run("BF.INSERT f NOCREATE ITEMS x");
}

#[test]
fn unpopulated_filters_count_against_the_machine_and_the_allocators_slack_does_not() {
    let Some((_server, mut client)) = on_mock_machine(90, 60_000, 10) else { return };
    // The allocator rounds each of these up to 48 MiB.
    for key in ["a", "b"] {
        assert_fits(&mut client, key, 41);
        client.run(&format!("BF.ADD {key} x"));
    }
    // The guard may rely on its last reading of the machine for a tenth of a second.
    std::thread::sleep(Duration::from_millis(150));
    let mut tiny = redis::pipe();
    for key in items("tiny", 0..10_000) {
        tiny.cmd("BF.ADD").arg(key).arg("x");
    }
    let replies: Vec<Value> = tiny.ignore_errors().query(&mut client.connection).unwrap();
    assert_eq!(replies.iter().filter_map(error_text).count(), 0, "tiny filters were refused");
    assert_refused(&mut client, 20, "the machine or container has");

    // A page that has only been read is mapped, but still takes no memory until it is written.
    for key in ["a", "b"] {
        client.present(key, &items("absent", 0..100_000));
    }
    assert_refused(&mut client, 20, "the machine or container has");
    client.run("FLUSHALL SYNC");
    assert_fits(&mut client, "again", 80);
}

#[test]
fn other_processes_in_the_cgroup_count_and_its_page_cache_does_not() {
    let Some((_server, mut client)) = on_mock_machine(60_000, 1000, 900) else { return };
    assert_refused(&mut client, 200, "the machine or container has");
    assert_fits(&mut client, "f", 70);
    assert_refused(&mut client, 70, "the machine or container has");
}

#[test]
fn fragmentation_does_not_hide_unpopulated_filters() {
    let Some((_server, mut client)) = on_mock_machine(100, 60_000, 10) else { return };
    client.run("DEBUG POPULATE 80000 key 1200");
    let thin_out = "for n = 0, 79999 do if n % 8 > 0 then redis.call('DEL', 'key:' .. n) end end";
    client.with::<()>("EVAL", (thin_out, 0));
    wait_until("the server has measured its fragmentation", || {
        client.stat::<u64>("used_memory_rss") > client.stat::<u64>("used_memory") + 60 * MIB
    });
    assert_fits(&mut client, "f", 60);
    assert_refused(&mut client, 60, "the machine or container has");
}

#[test]
fn a_filter_with_a_ttl_is_not_counted_as_room_for_its_own_growth() {
    let (_server, mut client) = start_with("maxmemory 32mb\nmaxmemory-policy volatile-lru", "");
    client.run("BF.RESERVE f 1e-24 150000 EXPANSION 1; EXPIRE f 9999");
    let members = items("x", 0..150_000);
    client.add("f", &members);
    while client.stat::<u64>("used_memory") < 31 << 20 {
        let keys: u64 = client.get("DBSIZE");
        client.with::<()>("SETRANGE", (keys, 100_000, "x"));
    }
    assert_contains(client.error("BF.ADD f one-too-many"), "not enough memory");
    assert_eq!(client.present("f", &members[..100]), 100);
}

/// A cluster of one node with 60 MB in `count` keys, beside 20,000 tiny keys, and with 1 MiB free.
/// Either the large keys or the tiny ones have a TTL.
fn full_cluster_node(count: usize, large_keys_expire: bool) -> (Server, Client) {
    let server = node("cluster-enabled yes\nmaxmemory-policy volatile-lru", "");
    let mut client = server.client();
    client.with::<()>("CLUSTER ADDSLOTS", (0..16384).collect::<Vec<_>>());
    wait_until("the cluster is up", || client.get::<String>("CLUSTER INFO").contains("cluster_state:ok"));
    for (prefix, count, size, expires) in
        [("large", count, 60_000_000 / count, large_keys_expire), ("tiny", 20_000, 1, !large_keys_expire)]
    {
        for batch in items(prefix, 0..count).chunks(100) {
            let mut pipe = redis::pipe();
            for key in batch {
                pipe.cmd("SETRANGE").arg(key).arg(size - 1).arg("x");
                if expires {
                    pipe.expire(key, 9999);
                }
            }
            pipe.exec(&mut client.connection).unwrap();
        }
    }
    let most = client.stat::<u64>("used_memory") + MIB;
    client.run(&format!("CONFIG SET maxmemory {most}"));
    (server, client)
}

#[test]
fn a_cluster_node_evicts_large_keys_of_other_slots_for_a_filter() {
    // Ten keys are too few for one step of the scan to be sure of meeting any.
    for count in [1000, 10] {
        let (_server, mut client) = full_cluster_node(count, true);
        let line = reserve(&mut client, "f", 8);
        wait_until("the node has a sample, and admits the filter", || {
            client.reply(&line, None::<u8>) == Value::Okay
        });
        wait_until("keys are evicted", || client.reply("SET other", "value") == Value::Okay);
        assert!(client.stat::<u64>("evicted_keys") > 0);
        client.run("BF.INSERT f NOCREATE ITEMS x");
    }
}

#[test]
fn a_cluster_node_with_only_tiny_keys_to_evict_refuses_a_filter() {
    let (_server, mut client) = full_cluster_node(1000, false);
    assert_refused(&mut client, 8, "maxmemory");
    // One larger key, in the slot that is sampled first, must not be taken as typical.
    client.run("SETRANGE {3560}outlier 200000 x; EXPIRE {3560}outlier 9999; CONFIG RESETSTAT");
    wait_until("the node has a sample", || {
        client.get::<String>("INFO commandstats").contains("cmdstat_memory")
    });
    assert_refused(&mut client, 8, "maxmemory");
    client.run("SET other value");
}
