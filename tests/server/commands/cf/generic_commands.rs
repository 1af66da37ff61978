//! CF filters among the server's own features.

use super::prelude::*;
use crate::host::generic_commands::{assert_defrag_changes_nothing, assert_seen};

#[test]
fn generic_commands_and_the_modules_figures_cover_these_filters() {
    for (format, name) in [(NATIVE, "bloomlnCF"), (REDISBLOOM, "MBbloomCF")] {
        let (_server, mut client) = start_with("", format);
        let members = items("x", 0..5000);
        client.run("CF.RESERVE f 100 EXPANSION 2");
        client.add("f", &members);
        assert_eq!(client.get::<String>("TYPE f"), name);
        assert!(client.stat::<u8>("bf_growths") > 0);
        client.run("COPY f copy; RENAME f moved; EXPIRE moved 1000; CF.ADD moved y");
        assert_eq!((client.delete("moved", &members), client.present("copy", &members)), (5000, 5000));
        assert!(client.get::<i64>("TTL moved") > 900);
        let (size, usage) = (client.info::<u64>("copy", "SIZE"), client.get::<u64>("MEMORY USAGE copy"));
        assert!((size..size * 5 / 4 + 200).contains(&usage), "{size}, {usage}");

        for line in ["CF.ADD copy x:0", "CF.DEL copy x:1"] {
            let before = client.digest();
            client.run(line);
            assert_ne!(client.digest(), before, "{line}");
        }
        let sizes = client.info::<u64>("copy", "SIZE") + client.info::<u64>("moved", "SIZE");
        assert_eq!((client.stat("bf_filters"), client.stat("bf_bytes")), (2, sizes));
        client.run("UNLINK copy moved");
        wait_until("all is freed", || (client.stat("bf_filters"), client.stat("bf_bytes")) == (0, 0));
    }
}

#[test]
fn commands_have_key_specs_and_acl_categories() {
    let (_server, mut client) = start();
    assert_eq!(client.get::<Vec<String>>("COMMAND GETKEYS CF.MDEL a b c"), ["a"]);
    if !at_least(7, 0) {
        return;
    }
    let reads =
        "CF.EXISTS f x; CF.MEXISTS f x; CF.BULKEXISTS f LINES x; CF.COUNT f x; CF.INFO f; CF.SCANDUMP f 0";
    let writes = "CF.ADD f x; CF.ADDNX f x; CF.INSERT f ITEMS x; CF.INSERTNX f ITEMS x; \
        CF.BULKADD f LINES x; CF.DEL f x; CF.MDEL f x; CF.BULKDEL f LINES x; CF.COMPACT f; CF.CLEAR f";
    let assert_only_reads = |client: &mut Client| {
        client.run(reads);
        writes.split("; ").for_each(|line| assert_contains(client.error(line), "NOPERM"));
    };
    client.run("CF.RESERVE f 100; ACL SETUSER reader on nopass %R~f +@all; AUTH reader x");
    assert_only_reads(&mut client);
    if at_least(7, 2) {
        client.run("ACL SETUSER reader ~* -@write");
        assert_only_reads(&mut client);
    }
    if at_least(7, 4) || is_valkey() {
        assert_eq!(client.get::<Vec<String>>("COMMAND LIST FILTERBY ACLCAT cuckoo").len(), 21);
        client.run(&format!("ACL SETUSER reader -@all +@cuckoo +acl; {reads}; {writes}"));
        assert_contains(client.error("BF.EXISTS other x"), "NOPERM");
        client.run("ACL SETUSER reader -@cuckoo +@bloom");
        assert_contains(client.error("CF.EXISTS f x"), "NOPERM");
    }
}

#[test]
fn every_change_and_nothing_else_is_seen_by_watch_caches_and_subscribers() {
    for (format, class) in [(NATIVE, 'g'), (NATIVE, 'd'), (REDISBLOOM, 'g')] {
        let (server, mut client) = start_with(&format!("notify-keyspace-events K{class}"), format);
        let create = format!("CF.INSERT f {} ITEMS a", if_native(format, "SEED 1"));
        let grow = format!("CF.INSERT f ITEMS {}", items("x", 0..1100).join(" "));
        for (line, events) in [
            (&*create, &["cuckoo.reserve", "cuckoo.add"][..]),
            ("CF.ADD f a", &["cuckoo.add"]),
            ("CF.ADDNX f a; CF.INSERTNX f ITEMS a a; CF.EXISTS f a; CF.COUNT f a; CF.SCANDUMP f 0", &[]),
            ("CF.ADDNX f b; CF.INSERTNX f ITEMS a c; CF.BULKADD f LINES d", &["cuckoo.add"; 3]),
            ("CF.DEL f z; CF.MDEL f y z; CF.BULKDEL f LINES z", &[]),
            ("CF.DEL f a; CF.MDEL f b c z; CF.BULKDEL f LINES d", &["cuckoo.del"; 3]),
            ("CF.COMPACT f", &["cuckoo.compact"]),
            ("CF.COMPACT f", &[]),
            (&grow, &["cuckoo.add", "cuckoo.grow"]),
            ("CF.CLEAR f", &["cuckoo.clear"]),
            ("CF.CLEAR f", &[]),
        ] {
            assert_seen(&server, |client| client.run(line), events);
        }
        assert_seen(&server, |client| assert_contains(client.error("CF.RESERVE f 9"), "exists"), &[]);
        client.run("CF.ADD f a");
        let dump = client.scan_dump("f");
        client.run("DEL f");
        assert_seen(&server, |client| client.load_chunks("f", &dump), &vec!["cuckoo.loadchunk"; dump.len()]);
        client.run("DEL f");
        assert_seen(&server, |client| client.run("CF.RESERVE f 100"), &["cuckoo.reserve"]);
    }
}

#[test]
fn a_call_that_changes_nothing_sends_nothing() {
    for format in FORMATS {
        let (_server, mut client) = start_with("appendonly yes\nappendfsync always", format);
        client.run(&format!("CF.RESERVE f 4 EXPANSION 0 {}; COPY f empty", if_native(format, "ERROR 1e-9")));
        client.add("f", &items("x", 0..100));
        let written = |client: &mut Client| {
            (client.stat::<u64>("aof_current_size"), client.stat::<u64>("rdb_changes_since_last_save"))
        };
        let before = written(&mut client);
        let lines = "ADD f z; ADDNX f x:0; INSERT f ITEMS y z; INSERTNX f ITEMS x:0 z; BULKADD f LINES z; \
            RESERVE f 9; DEL empty z; MDEL empty y z; BULKDEL empty LINES z; COMPACT empty; CLEAR empty; \
            INSERT new NOCREATE ITEMS a; DEL new a";
        for line in lines.split("; ") {
            client.reply(&format!("CF.{line}"), None::<u8>);
            assert_eq!(written(&mut client), before, "{line}, {format}");
        }
    }
}

#[test]
fn active_defrag_moves_small_filters_and_changes_nothing() {
    for format in FORMATS {
        let (_server, mut client) = start_with("", &format!("{format} CF_INITIAL_SIZE 64"));
        assert_defrag_changes_nothing(&mut client, "redis.call('CF.INSERT', n, 'ITEMS', n, 'a', 'a')");
        assert_eq!(client.get::<Vec<bool>>("CF.MDEL 4 4 a a"), [true; 3]);
    }
}
