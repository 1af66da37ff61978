//! A long call on untouched pages waits for a thread to map them, while the server goes on.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::thread::sleep;
use std::time::Duration;

use crate::prelude::*;
use crate::topology::{assert_same, cluster, follow, node};

/// A filter of 1.3 GB. In it, [`ITEMS`] lie on so many pages that an add or a lookup always waits.
const RESERVE: &str = "BF.RESERVE f 0.01 1000000000";
const ITEMS: u16 = 60_000;

fn packed() -> Vec<u8> {
    (0..ITEMS).flat_map(u16::to_le_bytes).collect()
}

fn present(client: &mut Client) -> u16 {
    client.with(&format!("{}.BULKEXISTS f COUNT WIDTH 2", client.family), packed())
}

fn waits(client: &mut Client) -> u64 {
    client.stat("bf_page_waits")
}

/// Whether a write may wait on this server, if something listens to its writes or if nothing does.
fn writes_wait(heard: bool) -> bool {
    at_least(7, if heard { 2 } else { 0 })
}

/// Sends an add, and has the server run `meanwhile` while it waits. Returns the add's connection.
fn overtake(server: &Server, meanwhile: impl FnOnce(&str) -> String) -> BufReader<UnixStream> {
    let [mut sleeper, mut adder, mut other] = [(); 3].map(|()| {
        let mut link = BufReader::new(UnixStream::connect(server.path("socket")).unwrap());
        link.get_mut().write_all(b"CLIENT ID\r\n").unwrap();
        (line(&mut link), link)
    });
    let add = add_request();
    let (most, end) = add.split_at(add.len() - 1);
    adder.1.get_mut().write_all(most).unwrap();
    sleep(Duration::from_millis(100));
    // The server then reads the next two in order, and in one turn of its event loop.
    sleeper.1.get_mut().write_all(b"DEBUG SLEEP 0.4\r\n").unwrap();
    sleep(Duration::from_millis(100));
    adder.1.get_mut().write_all(end).unwrap();
    sleep(Duration::from_millis(50));
    write!(other.1.get_mut(), "{}\r\n", meanwhile(&adder.0[1..])).unwrap();
    assert!(!line(&mut other.1).starts_with('-'));
    adder.1
}

fn add_request() -> Vec<u8> {
    redis::cmd("BF.BULKADD").arg(&["f", "COUNT", "WIDTH", "2"]).arg(packed()).get_packed_command()
}

fn line(link: &mut BufReader<UnixStream>) -> String {
    link.lines().next().unwrap().unwrap()
}

#[test]
fn a_call_that_waited_gives_what_one_in_a_transaction_gives_and_reaches_replicas_and_the_aof() {
    let cases = [
        ("FORMAT native", "BF.RESERVE @ 0.01 500000000 SEED 1", "BF.BULKADD @"),
        ("FORMAT native", "PING", "BF.BULKADD @ CAPACITY 500000000 SEED 1"),
        ("FORMAT native", "BF.RESERVE @ 1e-20 500 EXPANSION 32768 SEED 1", "BF.BULKADD @"),
        ("FORMAT redisbloom", "BF.RESERVE @ 0.01 5000 EXPANSION 30000", "BF.BULKADD @"),
        ("FORMAT redisbloom", "CF.RESERVE @ 500000000", "CF.BULKADD @"),
    ];
    for (format, reserve, add) in cases {
        let (mut primary, replica) = (node("appendonly yes", format), node("", ""));
        follow(&replica, &primary);
        let mut client = primary.client();
        client.run(&format!("{}; {}", reserve.replace('@', "f"), reserve.replace('@', "g")));
        let new: Vec<u8> = client.with(&format!("{} WIDTH 2", add.replace('@', "f")), packed());
        assert_eq!(client.get::<u8>("WAIT 1 0"), 1);
        let offset = replica.client().stat::<u64>("slave_repl_offset");
        assert!(offset > packed().len() as u64, "WAIT covers the add");
        client.run("MULTI");
        client.with::<()>(&format!("{} WIDTH 2", add.replace('@', "g")), packed());
        assert_eq!(client.get::<Vec<Value>>("EXEC"), [Value::BulkString(new)]);
        assert_eq!(waits(&mut client), u64::from(writes_wait(true)), "{reserve}");
        assert_eq!(client.digest_of("f"), client.digest_of("g"));
        assert_same(&replica, &primary);
        let digest = client.digest();
        assert_eq!(primary.restart().digest(), digest);
    }
}

#[test]
fn only_the_pages_of_the_items_become_resident_and_a_call_waits_for_them_once() {
    let (server, mut client) = start();
    client.run(RESERVE);
    let before = server.memory("VmRSS");
    assert_eq!((present(&mut client), present(&mut client), waits(&mut client)), (0, 0, 1));
    assert!(server.memory("VmRSS") < before + (4 << 20));
    for new in [ITEMS, 0] {
        assert_eq!(client.with::<u16>("BF.BULKADD f COUNT WIDTH 2", packed()), new);
    }
    assert_eq!((present(&mut client), waits(&mut client)), (ITEMS, 1 + u64::from(writes_wait(false))));
    assert!(server.memory("VmRSS") < before + u64::from(ITEMS) * 4096 + (4 << 20));
}

#[test]
fn a_client_that_floods_the_server_is_not_held_until_it_is_cut_off() {
    let (server, mut client) = start_with("client-query-buffer-limit 2mb", "");
    client.run(RESERVE);
    let mut link = BufReader::new(UnixStream::connect(server.path("socket")).unwrap());
    link.get_mut().write_all(&add_request().repeat(1000)).unwrap();
    assert_eq!(link.lines().take(1000).filter(|reply| reply.as_ref().unwrap() == ":0").count(), 999);
    assert_eq!(present(&mut client), ITEMS);
}

#[test]
fn a_client_that_sends_and_hangs_up_loses_nothing() {
    let (server, mut client) = start();
    client.run(RESERVE);
    let mut link = UnixStream::connect(server.path("socket")).unwrap();
    link.write_all(&[b"DEBUG SLEEP 0.3\r\n", &add_request()[..], b"SET done 1\r\n"].concat()).unwrap();
    link.shutdown(std::net::Shutdown::Write).unwrap();
    wait_until("the last command has run", || client.get("EXISTS done"));
    assert_eq!(present(&mut client), ITEMS);
}

#[test]
fn the_thread_leaves_a_layer_alone_that_was_freed_and_allocated_again() {
    if !writes_wait(false) {
        return;
    }
    let (server, mut client) = start();
    client.run(RESERVE);
    let swap = String::from(
        "EVAL \"redis.call('DEL','f') redis.call('BF.RESERVE','g',0.01,1e9) redis.call('SET','f',1)\" 0",
    );
    assert_contains(line(&mut overtake(&server, |_| swap)), "-WRONGTYPE");
    assert!(server.memory("VmRSS") < 100 << 20);
}

#[test]
fn items_that_are_present_already_make_no_layer_in_advance() {
    let (_server, mut client) = start();
    client.run(&format!("BF.RESERVE f 1e-6 {ITEMS} EXPANSION 10000"));
    for _ in 0..2 {
        client.with::<u16>("BF.BULKADD f COUNT WIDTH 2", packed());
    }
    assert_eq!((waits(&mut client), client.info("f", "FILTERS")), (0, 1));
    assert!(client.stat::<u64>("used_memory_peak") < 20 << 20);
}

#[test]
fn a_waiting_add_takes_effect_after_what_overtook_it_or_not_at_all() {
    if !writes_wait(false) {
        return;
    }
    let (server, mut client) = start();
    for meanwhile in ["DEL f", "FLUSHALL ASYNC", "BF.CLEAR f", "DEBUG RELOAD"] {
        client.run(&format!("DEL f; {RESERVE}"));
        assert!(line(&mut overtake(&server, |_| meanwhile.into())).starts_with(':'));
        assert_eq!(present(&mut client), ITEMS, "{meanwhile}");
    }
    for (meanwhile, error) in [("CLIENT UNBLOCK @", "-TRYAGAIN"), ("SET f text", "-WRONGTYPE")] {
        client.run(&format!("DEL f; {RESERVE}"));
        assert_contains(line(&mut overtake(&server, |id| meanwhile.replace('@', id))), error);
    }
    client.run(&format!("DEL f; {RESERVE}"));
    drop(overtake(&server, |id| format!("CLIENT KILL ID {id}")));
    assert_eq!(present(&mut client), 0);

    client.run(&format!("DEL f; {RESERVE}"));
    let mut paused = overtake(&server, |_| "CLIENT PAUSE 100000 WRITE".into());
    sleep(Duration::from_millis(300));
    assert_eq!(client.get::<u16>("BF.CARD f"), 0);
    client.run("CLIENT UNPAUSE");
    assert_eq!(line(&mut paused), format!(":{ITEMS}"));

    client.run(&format!("DEL f; {RESERVE}"));
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let demotion = format!("REPLICAOF 127.0.0.1 {}", silent.local_addr().unwrap().port());
    assert!(line(&mut overtake(&server, |_| demotion)).starts_with('-'));
    assert_eq!(client.get::<u16>("BF.CARD f"), 0);
}

#[test]
fn on_a_cluster_a_waiting_add_does_not_bring_back_a_key_that_has_left() {
    if !writes_wait(true) {
        return;
    }
    // The first node has the slot of `f`.
    let nodes = cluster(3);
    nodes[0].client().run(RESERVE);
    assert_contains(line(&mut overtake(&nodes[0], |_| "DEL f".into())), "-TRYAGAIN");
    assert_eq!(nodes[0].client().get::<u8>("DBSIZE"), 0);
}
