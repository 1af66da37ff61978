//! Filters under `maxmemory`.

use super::prelude::*;
use crate::topology::{assert_same, follow};

/// A filter that soon needs much more memory: 6 bytes an item, or a second layer of 32 MiB.
fn reserve_hungry(client: &mut Client, format: &str) {
    client.run(&format!("CF.RESERVE f 1000 EXPANSION 32768 {}", if_native(format, "ERROR 1e-12 SEED 1")));
}

#[test]
fn what_cannot_fit_is_refused_and_other_writes_go_on() {
    let (_server, mut client) = start_with("maxmemory 60mb", REDISBLOOM);
    for line in ["CF.RESERVE k 1000000000", "CF.INSERT k CAPACITY 1000000000 ITEMS a"] {
        assert_contains(client.error(line), "OOM not enough memory");
    }
    client.run("CF.RESERVE big 30000000; CF.ADD big x");
    let (header, payload) =
        (client.get::<(u64, Vec<u8>)>("CF.SCANDUMP big 0"), client.get::<Vec<u8>>("DUMP big"));
    assert_contains(client.error_with("CF.LOADCHUNK k", header), "OOM");
    assert_contains(client.error("COPY big k"), "failed to copy");
    assert_contains(client.error_with("RESTORE k 0", payload), "Bad data format");
    assert_eq!((client.get::<u8>("DBSIZE"), client.stat::<u8>("bf_refusals_memory")), (1, 5));
    client.run("SET other value");
}

#[test]
fn a_bulk_call_that_runs_out_of_memory_says_how_far_it_got_and_a_copy_is_refused() {
    let data: Vec<u8> =
        (0..2_000_000u32).flat_map(|number| number.to_le_bytes().into_iter().take(3)).collect();
    for format in FORMATS {
        let (mut server, mut client) = start_with(&format!("maxmemory 16mb\n{PLAIN_AOF}"), format);
        reserve_hungry(&mut client, format);
        let error = client.error_with("CF.BULKADD f WIDTH 3", &data);
        let done: usize = client.info("f", "ITEMS");
        assert!(done > 0 && error.starts_with("OOM not enough memory"), "{error}");
        assert_contains(error, format!("; the first {done} items went in"));
        assert_eq!(client.stat::<u8>("bf_refusals_memory"), 1);

        // A replay is held to no limit, and must still stop at the same item.
        let before = state(&mut client, "f");
        server.config += "\nmaxmemory 1mb";
        let mut client = server.restart();
        assert_eq!(state(&mut client, "f"), before);
        client.run("CONFIG SET maxmemory 0");
        assert_eq!(client.with::<usize>("CF.BULKEXISTS f COUNT WIDTH 3", &data[..3 * done]), done);
        if format == NATIVE {
            let most = client.stat::<u64>("used_memory") + client.info::<u64>("f", "SIZE") / 2;
            client.with::<()>("CONFIG SET maxmemory", most);
            assert_contains(client.error("COPY f copy"), "failed to copy");
        }
    }
}

#[test]
fn a_batch_that_runs_out_of_memory_ends_with_the_error_and_keeps_its_earlier_items() {
    // The server does not check its memory between the writes of a script, so the refusal is the module's.
    // Valkey 9.1 hands a script only the error of such an array, so there the script knows just the call.
    let script = "for call = 0, 2999 do local batch = {} for n = 1, 1000 do batch[n] = call * 1000 + n end \
        local reply = redis.pcall('CF.INSERT', KEYS[1], 'ITEMS', unpack(batch)) local done = call * 1000 + #reply - 1 \
        if reply.err and rawget(_G, 'server') then return {call * 1000, call * 1000 + 999, reply.err} end \
        if type(reply[#reply]) == 'table' then return {done, done, reply[#reply].err} end end";
    for format in FORMATS {
        let (mut server, mut client) = start_with(&format!("maxmemory 6mb\n{PLAIN_AOF}"), format);
        reserve_hungry(&mut client, format);
        let (least, most, error): (usize, usize, String) = client.with("EVAL", (script, 1, "f"));
        let done: usize = client.info("f", "ITEMS");
        assert!((least..=most).contains(&done), "{done} items, not {least} to {most}");
        assert_contains(error, "OOM not enough memory");
        let digest = client.digest();
        let mut client = server.restart();
        assert_eq!((client.digest(), client.info("f", "ITEMS")), (digest, done));
        let members: Vec<_> = (1..=done).map(|number| number.to_string()).collect();
        assert_eq!(client.present("f", &members), done);
    }
}

#[test]
fn deleting_works_over_maxmemory_and_a_replica_stays_equal() {
    for format in FORMATS {
        let (primary, replica) = (node("", format), node("", ""));
        follow(&replica, &primary);
        let mut client = primary.client();
        client.run("CF.RESERVE f 1000 EXPANSION 2; CF.INSERT f ITEMS a b");
        bulk(&mut client, "CF.BULKADD f", 0..50_000);
        let full: u64 = client.info("f", "SIZE");
        client.run("CONFIG SET maxmemory 1");
        for line in [
            "RESERVE g 9",
            "ADD f x",
            "ADDNX f x",
            "INSERT f ITEMS x",
            "INSERTNX f ITEMS x",
            "BULKADD f LINES x",
        ] {
            assert_contains(client.error(&format!("CF.{line}")), "OOM");
        }
        assert!(client.get::<bool>("CF.DEL f a") && client.get::<(bool,)>("CF.MDEL f b").0);
        assert_eq!(bulk(&mut client, "CF.BULKDEL f", 0..49_000), 49_000);
        client.run("CF.COMPACT f");
        assert!(client.info::<u64>("f", "SIZE") < full / 2);
        assert_eq!(bulk(&mut client, "CF.BULKEXISTS f", 49_000..50_000), 1000);
        assert_same(&replica, &primary);
        client.run("CF.CLEAR f");
        assert_same(&replica, &primary);
    }
}
