//! The module among the server's own features.

use std::collections::HashMap;
use std::fs;

use crate::prelude::*;

#[test]
fn the_module_is_named_bf_and_its_type_bloomline() {
    let (_server, mut client) = start();
    let modules: Vec<HashMap<String, Value>> = client.get("MODULE LIST");
    assert!(modules.iter().any(|module| module["name"] == Value::BulkString(b"bf".into())));
    client.run("BF.ADD f x");
    assert_eq!(client.get::<String>("TYPE f"), "bloomline");
}

#[test]
fn generic_commands_work_on_filters() {
    for format in FORMATS {
        let (_server, mut client) = start_with("", format);
        let members = items("x", 0..5000);
        client.run("BF.RESERVE f 0.01 100");
        client.add("f", &members);
        client.run("COPY f copy; RENAME f moved; EXPIRE moved 1000; BF.ADD moved y");
        assert!(client.get::<i64>("TTL moved") > 900);
        assert_eq!((client.present("copy", &members), client.present("moved", &members)), (5000, 5000));
        let (size, usage) = (client.info::<u64>("copy", "SIZE"), client.get::<u64>("MEMORY USAGE copy"));
        assert!((size..size * 5 / 4 + 200).contains(&usage), "{size}, {usage}");

        let before = client.digest();
        client.add("copy", &items("y", 0..5));
        assert_ne!(client.digest(), before);
        assert_eq!(client.stat::<u64>("bf_filters"), 2);
        assert_eq!(client.stat::<u64>("bf_bytes"), size + client.info::<u64>("moved", "SIZE"));

        client.run("BF.RESERVE large 0.01 2000000; UNLINK large copy moved");
        wait_until("the large filter is freed in the background", || {
            client.stat::<u64>("lazyfreed_objects") == 1
        });
        assert_eq!((client.stat::<u64>("bf_filters"), client.stat::<u64>("bf_bytes")), (0, 0));
    }
}

#[test]
fn commands_have_docs_key_specs_and_acl_categories() {
    let (_server, mut client) = start();
    assert_eq!(client.get::<Vec<String>>("COMMAND GETKEYS BF.MERGE a b c"), ["a", "b", "c"]);
    if !at_least(7, 0) {
        return;
    }
    let names: Vec<String> = client.get("COMMAND LIST FILTERBY MODULE bf");
    assert_eq!(names.len(), 20 + 21 + 6 + 7 + 14);
    let manual: String =
        crate::system::manual::pages().iter().map(|page| fs::read_to_string(page).unwrap()).collect();
    for name in names {
        let (_, docs): (String, HashMap<String, Value>) = client.with("COMMAND DOCS", &name);
        assert!(docs.contains_key("summary") && docs.contains_key("arguments"), "{name}");
        assert!(manual.contains(&name.to_uppercase()), "the manual lacks {name}");
    }
    client.run("BF.RESERVE f 0.01 10; ACL SETUSER reader on nopass %R~f %RW~mine +@all; AUTH reader x");
    client.run("BF.EXISTS f x; BF.INFO f; BF.BULKEXISTS f LINES x; BF.MERGE mine f");
    assert_contains(client.error("BF.ADD f x"), "NOPERM");
    if at_least(7, 2) {
        client.run("ACL SETUSER reader ~* -@write; BF.EXISTS f x");
        assert_contains(client.error("BF.CLEAR f"), "NOPERM");
        client.run("ACL SETUSER reader -@all +@fast +acl; BF.EXISTS f x");
        assert_contains(client.error("BF.SCANDUMP f 0"), "NOPERM");
    }
    if at_least(7, 4) || is_valkey() {
        client.run("ACL SETUSER reader -@all +@bloom; BF.SCANDUMP f 0; BF.CLEAR f");
        assert_contains(client.error("GET f"), "NOPERM");
    }
}

/// Makes a change, and checks the events of the key `f`. WATCH and client-side caches must see a change
/// if and only if there are events. The server needs `notify-keyspace-events`.
#[track_caller]
pub fn assert_seen(server: &Server, change: impl FnOnce(&mut Client), events: &[&str]) {
    let [mut writer, mut watcher, mut listener] = [(); 3].map(|()| server.client());
    watcher.run(&format!("CLIENT TRACKING ON BCAST PREFIX f REDIRECT {}", listener.get::<u64>("CLIENT ID")));
    let mut listener = listener.connection.as_pubsub();
    listener.subscribe(&["__keyspace@0__:f", "__redis__:invalidate", "end"]).unwrap();

    watcher.run("WATCH f");
    change(&mut writer);
    watcher.run("MULTI; PING");
    assert_eq!(watcher.get::<Value>("EXEC") == Value::Nil, !events.is_empty(), "{events:?}");
    writer.run("PUBLISH end now");
    let messages = std::iter::repeat_with(|| listener.get_message().unwrap());
    let (cache, keyspace): (Vec<_>, Vec<_>) = messages
        .take_while(|message| message.get_channel_name() != "end")
        .partition(|message| message.get_channel_name() == "__redis__:invalidate");
    assert_eq!(
        keyspace.iter().map(|message| message.get_payload::<String>().unwrap()).collect::<Vec<_>>(),
        events
    );
    assert_eq!(cache.is_empty(), events.is_empty(), "{events:?}");
}

#[test]
fn every_change_and_nothing_else_is_seen_by_watch_caches_and_subscribers() {
    let (server, mut client) = start_with("notify-keyspace-events Kg", "");
    client.run("BF.RESERVE other 0.01 100 SEED 1; BF.ADD other o");
    let dump = client.scan_dump("other");
    for (line, events) in [
        ("BF.ADD f a", &["bloom.reserve", "bloom.add"][..]),
        ("BF.ADD f a; BF.MADD f a a; BF.EXISTS f b", &[]),
        ("BF.BULKADD f LINES b", &["bloom.add"]),
        ("BF.CLEAR f", &["bloom.clear"]),
        ("BF.CLEAR f", &[]),
        ("DEL f; BF.RESERVE f 0.01 100 SEED 1", &["del", "bloom.reserve"]),
        ("BF.MERGE f other", &["bloom.merge"]),
        ("BF.MERGE f other", &[]),
        ("DEL f", &["del"]),
    ] {
        assert_seen(&server, |client| client.run(line), events);
    }
    assert_seen(&server, |client| client.load_chunks("f", &dump), &["bloom.loadchunk"; 2]);
    assert_seen(&server, |client| assert_contains(client.error("BF.RESERVE f 0.1 1"), "exists"), &[]);
}

/// Runs the Lua statement `fill` for 20,000 keys `n`, deletes most of them, and defragments.
pub fn assert_defrag_changes_nothing(client: &mut Client, fill: &str) {
    for setting in ["ignore-bytes 1", "threshold-lower 0", "cycle-min 24"] {
        client.run(&format!("CONFIG SET active-defrag-{setting}"));
    }
    let fill = format!(
        "for n = 1, 20000 do {fill} end \
        for n = 1, 20000 do if n % 4 > 0 then redis.call('DEL', n) end end"
    );
    client.with::<()>("EVAL", (fill, 0));
    let before = client.digest();
    // Only a server with its own patched jemalloc can defragment.
    if client.reply("CONFIG SET activedefrag", "yes") == Value::Okay {
        wait_until("blocks have moved", || client.stat::<u64>("active_defrag_hits") > 5000);
    }
    assert_eq!(client.digest(), before);
}

#[test]
fn active_defrag_moves_small_filters_and_changes_nothing() {
    let (_server, mut client) = start();
    assert_defrag_changes_nothing(&mut client, "redis.call('BF.MADD', n, n, 'a')");
}
