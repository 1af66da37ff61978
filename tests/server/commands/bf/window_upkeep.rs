//! What windows cost a server, and how they give memory back with no call from a client.

use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::prelude::*;
use crate::topology::{assert_same, follow, node, restart_frozen};

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64
}

fn packed(numbers: Range<u32>) -> Vec<u8> {
    numbers.flat_map(u32::to_le_bytes).collect()
}

/// Sends `COMMAND user:n words...` for each n below `keys`.
fn for_users(client: &mut Client, keys: usize, command: &str, words: &str) {
    for batch in items("user", 0..keys).chunks(20) {
        let mut pipe = redis::pipe();
        for key in batch {
            pipe.cmd(command).arg(key).arg(words.split(' ').collect::<Vec<_>>());
        }
        pipe.exec(&mut client.connection).unwrap();
    }
}

/// The server's memory without its clients' buffers.
fn used(client: &mut Client) -> u64 {
    let info: redis::InfoDict = client.get("INFO memory");
    info.get::<u64>("used_memory").unwrap() - info.get::<u64>("mem_clients_normal").unwrap()
}

#[test]
fn many_bursts_leave_nothing_behind_a_flush() {
    let (_server, mut client) = start();
    let mut round = |keys| {
        for_users(&mut client, keys, "BF.RESERVE", "0.01 4 WINDOW 86400");
        for_users(&mut client, keys, "BF.MADD", &items("x", 0..30).join(" "));
        assert!(client.info::<u8>("user:0", "FILTERS") > 1);
        client.run("FLUSHALL SYNC");
        assert_eq!(client.stat::<u64>("bf_bytes"), 0);
        used(&mut client)
    };
    // The first round makes the server allocate its statistics. A timer takes over 100 bytes.
    let (before, after) = (round(100), round(20_000));
    assert!(after < before + 20_000 * 10, "{before} bytes, then {after}");
}

#[test]
fn a_steady_window_beside_a_full_cache_is_never_refused() {
    // The second window is larger than a quarter of maxmemory.
    for (capacity, least_bytes) in [(400_000, 0), (2_000_000, 3 << 20)] {
        let (_server, mut client) = start_with("maxmemory 12mb\nmaxmemory-policy volatile-lru", "");
        client.run(&format!("BF.RESERVE f 0.01 {capacity} WINDOW 2"));
        let mut cached = 0;
        let mut fill = |client: &mut Client, keys: u32| {
            for _ in 0..keys {
                client.with::<()>("SET", (cached, vec![b'x'; 4000], "EX", 9999));
                cached += 1;
            }
        };
        fill(&mut client, 4000);
        assert!(client.stat::<u64>("evicted_keys") > 0);
        // A slice gets a quarter of the capacity at most, however fast or slow the machine is.
        let (mut next, mut largest) = (0, 0);
        for _ in 0..9 {
            for _ in 0..capacity / 4 / 10_000 {
                fill(&mut client, 10);
                client.with::<u64>("BF.BULKADD f NOCREATE COUNT WIDTH 4", packed(next..next + 10_000));
                next += 10_000;
            }
            largest = client.info::<u64>("f", "SIZE").max(largest);
            let slice = now() / 500;
            wait_until("the next slice begins", || now() / 500 > slice);
        }
        assert_eq!(client.stat::<u64>("bf_refusals_memory"), 0);
        assert!(largest > least_bytes, "{largest} bytes");
    }
}

#[test]
fn the_items_of_a_long_call_last_from_its_end_on_every_copy() {
    let (mut primary, replica) = (node(PLAIN_AOF, ""), node("", ""));
    follow(&replica, &primary);
    let (mut client, mut count) = (primary.client(), 1_000_000);
    // The call grows until a slice ends during it, which shows as a second time in the AOF.
    let name = if at_least(7, 0) { "appendonlydir/appendonly.aof.1.incr.aof" } else { "appendonly.aof" };
    loop {
        client.run("DEL f; BF.RESERVE f 0.0001 1000000 WINDOW 1; MULTI; TIME");
        client.reply("BF.BULKADD f COUNT WIDTH 4", packed(0..count));
        client.reply("BF.BULKEXISTS f COUNT WIDTH 4", packed(0..1000));
        client.reply("BF.BULKEXISTS f COUNT WIDTH 4", packed(count - 1000..count));
        let (_, _, first, last): (Value, u64, u64, u64) = client.get("EXEC");
        assert_eq!((first, last), (1000, 1000), "of {count}");
        if std::fs::read(primary.path(name)).unwrap().windows(9).any(|word| word == b"\r\nRENEW\r\n") {
            break;
        }
        count *= 2;
        assert!(count <= 64_000_000, "no call was renewed");
    }
    // Writes are paused, so the window stays in its slice while the digests are taken.
    client.run("CLIENT PAUSE 100000 WRITE");
    assert_same(&replica, &primary);
    let digest = client.digest();
    assert_eq!(restart_frozen(&mut primary).0.digest(), digest);
}

#[test]
fn a_window_of_200_items_takes_at_most_700_bytes_and_250_when_idle() {
    const KEYS: usize = 2000;
    let (_server, mut client) = start();
    let stories = |first: usize, count: usize| items("story", first..first + count).join(" ");
    let steady = (0..7).map(|slice| stories(50 * slice, 50)).collect();
    for (name, slices) in
        [("burst", vec![stories(0, 200)]), ("steady", steady), ("renewed", vec![stories(0, 200); 7])]
    {
        // The server allocates its statistics and buffers on first use.
        for_users(&mut client, 20, "BF.RESERVE", "0.01 200 WINDOW 1");
        for_users(&mut client, 20, "BF.MADD", &stories(0, 200));
        used(&mut client);
        client.run("FLUSHALL SYNC");
        let empty = used(&mut client);
        for_users(&mut client, KEYS, "BF.RESERVE", "0.01 200 WINDOW 2");
        for words in slices {
            let slice = now() / 500;
            wait_until("the next slice begins", || now() / 500 > slice);
            for_users(&mut client, KEYS, "BF.MADD", &words);
            let bytes = used(&mut client).saturating_sub(empty) / KEYS as u64;
            assert!(bytes <= 700, "{name}: {bytes} bytes a key");
        }
        if name == "renewed" {
            wait_until("an idle key takes 250 bytes", || used(&mut client) <= empty + 250 * KEYS as u64);
        }
        client.run("FLUSHALL SYNC");
    }
}

/// Fills a small window, one that has grown and a large one. Returns the bytes that they had when empty.
fn fill_windows(client: &mut Client) -> u64 {
    let mut empty = 0;
    for (key, capacity, count) in [("small", 200, 200), ("grown", 100, 5000), ("large", 50_000, 50_000)] {
        client.run(&format!("BF.RESERVE {key} 0.01 {capacity} WINDOW 2"));
        empty += client.info::<u64>(key, "SIZE");
        client.with::<u64>(&format!("BF.BULKADD {key} COUNT WIDTH 4"), packed(0..count));
    }
    empty
}

/// Touches no key while it waits.
fn wait_until_idle(server: &Server, empty: u64) {
    let mut client = server.client();
    wait_until("the windows are empty", || client.stat::<u64>("bf_bytes") == empty);
}

#[test]
fn idle_windows_are_freed_after_a_restart() {
    for (config, save) in [("", "SAVE"), (PLAIN_AOF, "PING")] {
        let (mut server, mut client) = start_with(config, "");
        let empty = fill_windows(&mut client);
        client.run(save);
        server.restart();
        wait_until_idle(&server, empty);
    }
}

#[test]
fn idle_windows_are_freed_after_a_failover() {
    let [mut primary, heir, replica] = [(); 3].map(|()| node("", ""));
    follow(&heir, &primary);
    follow(&replica, &heir);
    let empty = fill_windows(&mut primary.client());
    crate::topology::catch_up(&heir, &primary);
    primary.kill();
    let mut client = heir.client();
    wait_until("the items have expired", || client.get::<u64>("BF.CARD large") == 0);
    client.run("REPLICAOF NO ONE");
    wait_until_idle(&heir, empty);
    wait_until_idle(&replica, empty);
    assert_same(&replica, &heir);
}

#[test]
fn idle_windows_are_freed_under_another_name_and_in_another_database() {
    let (primary, replica) = (node("", ""), node("", ""));
    follow(&replica, &primary);
    let mut client = primary.client();
    client.run("SELECT 5");
    let empty = fill_windows(&mut client);
    client.run("RENAME small renamed; MOVE grown 15; SWAPDB 5 2");
    wait_until_idle(&primary, empty);
    wait_until_idle(&replica, empty);
    assert_same(&replica, &primary);
}

#[test]
fn freeing_idle_windows_loses_nothing_with_the_default_user_off() {
    let mut server = Server::new(&format!("{PLAIN_AOF}\nuser default off\nuser app on >secret ~* +@all"), "");
    server.login = Some(("app", "secret"));
    server.launch();
    let mut client = server.client();
    let empty = fill_windows(&mut client);
    wait_until_idle(&server, empty);
    client.run("BF.ADD later x");
    let before = (client.digest(), client.stat::<u64>("bf_bytes"));
    let mut client = server.restart();
    assert_eq!(client.digest(), before.0);
    wait_until_idle(&server, before.1);
}
