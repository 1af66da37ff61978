use crate::prelude::*;

#[test]
fn what_cannot_fit_under_maxmemory_is_refused_and_other_writes_go_on() {
    for format in FORMATS {
        let (server, mut client) = start_with("maxmemory 100mb", format);
        let plan: std::collections::HashMap<String, f64> = client.get("BF.PLAN 0.01 1000000000");
        assert_contains(
            client.error("BF.RESERVE k 0.01 1000000000"),
            format!("needs {} bytes", plan["Size"]),
        );
        assert_contains(client.error("BF.INSERT k CAPACITY 1000000000 ITEMS a"), "OOM");
        // 97 MiB is under the limit, but the allocator would make it 112.
        assert_contains(client.error("BF.RESERVE k 0.01 74000000"), "117440");

        client.run("BF.RESERVE big 0.01 40000000; BF.ADD big x");
        let (header, payload) =
            (client.get::<(u64, Vec<u8>)>("BF.SCANDUMP big 0"), client.get::<Vec<u8>>("DUMP big"));
        assert_contains(client.error_with("BF.LOADCHUNK k", header), "OOM");
        assert_contains(client.error("COPY big k"), "failed to copy");
        assert_contains(client.error_with("RESTORE k 0", payload), "Bad data format");
        assert_contains(server.log(), "cannot copy a filter: OOM not enough memory: the filter needs 5");
        assert_contains(server.log(), "cannot load a filter: OOM not enough memory: the filter needs 5");
        assert_eq!((client.get::<u8>("DBSIZE"), client.stat::<u8>("bf_refusals_memory")), (1, 6));
        client.run("SET other value");
    }
}

#[test]
fn a_batch_that_cannot_grow_ends_with_the_error_and_keeps_its_earlier_items() {
    for format in FORMATS {
        let (mut server, mut client) = start_with(&format!("maxmemory 20mb\n{PLAIN_AOF}"), format);
        client.run("BF.RESERVE f 1e-9 1000 EXPANSION 32768");
        let Value::Array(replies) = client.reply("BF.MADD f", items("x", 0..1100)) else {
            panic!("not an array")
        };
        assert_eq!(replies[..1000], vec![Value::Int(1); 1000]);
        assert_contains(error_text(&replies[1000]).unwrap(), "OOM not enough memory");
        assert_eq!(replies.len(), 1001);
        assert_contains(client.error("BF.BULKADD f LINES y"), "the first 0 items went in");
        let digest = client.digest();
        assert_eq!(server.restart().digest(), digest);
    }
}

#[test]
fn one_filter_cannot_empty_a_cache() {
    // LRU counts in whole seconds, so it would evict the filter as soon as any other key.
    let (_server, mut client) =
        start_with("maxmemory 40mb\nmaxmemory-policy allkeys-lfu\nlfu-log-factor 0", "");
    client.run("DEBUG POPULATE 50000 key 1000");
    wait_until("the cache is full", || {
        client.reply("SET a", "b") == Value::Okay && client.stat::<u64>("used_memory") < 41 << 20
    });
    let keys: u64 = client.get("DBSIZE");
    assert_contains(client.error("BF.RESERVE f 0.01 20000000"), "OOM");
    // Until it is used, a new key is as likely to be evicted as any other.
    client.run("MULTI; BF.RESERVE f 1e-12 20000 EXPANSION 1; BF.CARD f; BF.CARD f; EXEC");
    let refused = (0..200).any(|call| {
        let data: Vec<u8> = (call * 20_000..(call + 1) * 20_000).flat_map(u32::to_le_bytes).collect();
        error_text(&client.reply("BF.BULKADD f NOCREATE WIDTH 4", data))
            .is_some_and(|error| error.starts_with("OOM"))
    });
    assert!(refused);
    assert!(client.get::<u64>("DBSIZE") > keys * 6 / 10);
}

#[test]
fn without_maxmemory_the_machine_is_the_limit() {
    let (_server, mut client) = start();
    assert_contains(client.error("BF.RESERVE k 1e-9 1e12"), "the machine or container has");
    assert_contains(client.error("BF.RESERVE k 1e-24 1e12 WINDOW 1"), "limit of 17592186044414 bytes");
    assert!(client.stat::<u64>("used_memory_peak") < 20 << 20);
}

#[test]
fn an_allocation_that_fails_is_an_error_reply() {
    let mut server = Server::new("", "");
    server.prelude = "ulimit -v 1000000".into();
    let server = server.started();
    let mut client = server.client();
    assert_contains(client.error("BF.RESERVE k 0.01 800000000"), "OOM");
    assert_eq!(client.get::<(u8, u8)>("BF.MADD k a a"), (1, 0));
}

#[test]
fn stored_and_replicated_filters_are_never_refused_by_a_local_limit() {
    for config in ["", PLAIN_AOF] {
        let mut primary = crate::topology::node(config, "");
        let replica = crate::topology::node("maxmemory 5mb\nreplica-ignore-maxmemory yes", "");
        primary.client().run("BF.RESERVE synced 0.01 10000000; BF.ADD synced x");
        crate::topology::follow(&replica, &primary);
        let mut client = primary.client();
        client.run("BF.RESERVE f 0.001 300 EXPANSION 32768; COPY synced copied");
        client.add("f", &items("x", 0..400));
        let payload: Vec<u8> = client.get("DUMP f");
        client.with::<()>("RESTORE restored 0", payload);
        crate::topology::assert_same(&replica, &primary);
        client.wait_for_children();
        client.run("SAVE");
        let digest = client.digest();
        primary.config += "\nmaxmemory 5mb";
        assert_eq!(primary.restart().digest(), digest);
    }
}

#[test]
fn a_script_of_small_filters_and_a_volatile_policy_with_nothing_to_evict_are_held_to_maxmemory() {
    let (_server, mut client) = start_with("maxmemory 50mb\nmaxmemory-policy volatile-lru", "");
    let script = "for n = 1, 5000 do redis.call('BF.RESERVE', n, 0.01, 45000) end";
    assert_contains(client.error_with("EVAL", (script, 0)), "not enough memory");
    assert!(client.stat::<u64>("used_memory") < 52 << 20);
    client.with::<()>("DEL", (1..40).collect::<Vec<_>>());
    assert_contains(client.error("BF.RESERVE k 0.01 2200000"), "not enough memory");
}
