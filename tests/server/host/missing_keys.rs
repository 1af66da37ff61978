//! A replayed write whose key has gone is skipped, unless a value would then be wrong.

use crate::host::aof::command;
use crate::host::failed_replay::{assert_aof_stops_the_start, assert_stopped};
use crate::prelude::*;
use crate::topology::{catch_up, follow, node};

const CREATE: &str =
    "BF.RESERVE b 0.01 100; CF.RESERVE f 100; CMS.INITBYDIM c 9 2; TOPK.RESERVE t 3; TDIGEST.CREATE d";
/// Writes to those keys that would not create them.
const WRITES: &str = "BF.INSERT b NOCREATE ITEMS x; BF.BULKADD b NOCREATE LINES y; BF.CLEAR b; \
    CF.INSERT f NOCREATE ITEMS x y z; CF.INSERTNX f NOCREATE ITEMS w; CF.BULKADD f NOCREATE LINES v; CF.DEL f x; \
    CF.MDEL f y; CF.BULKDEL f LINES z; CF.CLEAR f; CMS.INCRBY c x 1; CMS.MERGE c 1 c; TOPK.ADD t x; \
    TOPK.INCRBY t x 2; TDIGEST.ADD d 1; TDIGEST.RESET d";

fn commands(lines: &str) -> Vec<redis::Cmd> {
    lines.split(';').map(|line| command(line, None::<u8>)).collect()
}

#[track_caller]
fn assert_skipped_with_one_line(server: &Server) {
    let mut client = server.client();
    assert_eq!(client.get::<Vec<String>>("KEYS *"), ["later"]);
    assert_eq!(client.stat::<u64>("unexpected_error_replies"), 0);
    assert_eq!(server.log().matches("its key is missing here").count(), 1);
    assert_contains(server.log(), "BF.INSERT \"b\"");
}

#[test]
fn a_replica_that_has_evicted_a_key_skips_the_writes_to_it() {
    let (primary, replica) =
        (node("", ""), node("replica-ignore-maxmemory no\nmaxmemory-policy allkeys-random", ""));
    follow(&replica, &primary);
    primary.client().run(CREATE);
    catch_up(&replica, &primary);
    let mut client = replica.client();
    client.run("CONFIG SET maxmemory 1");
    wait_until("the keys are evicted", || client.get::<u8>("DBSIZE") == 0);
    client.run("CONFIG SET maxmemory 0");
    primary.client().run(&format!("{WRITES}; SET later write"));
    catch_up(&replica, &primary);
    assert_skipped_with_one_line(&replica);
}

#[test]
fn writes_to_missing_keys_in_an_aof_are_skipped() {
    let more = "BF.ADVANCE b 5; BF.APPLY b TIME 5 ITEMS x; BF.LOADCHUNK b 9 chunk; CF.LOADCHUNK f 9 chunk; CF.COMPACT f";
    let aof = commands(&format!("{WRITES}; {more}; SET later write"));
    assert_skipped_with_one_line(&Server::new(PLAIN_AOF, "").with_aof(&aof).started());
}

#[test]
fn a_merge_without_a_source_stops_the_start() {
    for merge in [
        "BF.MERGE b gone",
        "BF.MERGE new gone",
        "CMS.MERGE c 1 gone",
        "TDIGEST.MERGE d 1 gone",
        "TDIGEST.MERGE new 1 new",
    ] {
        assert_aof_stops_the_start(&commands(&format!("{CREATE}; {merge}")), "key does not exist");
    }
}

#[test]
fn a_key_that_is_missing_after_a_skipped_transaction_stops_the_start() {
    if !at_least(7, 0) {
        return;
    }
    for write in ["BF.INSERT b NOCREATE ITEMS x", "CF.DEL f x", "CMS.INCRBY c x 1"] {
        let aof = commands(&format!("MULTI; {CREATE}; EXEC; {write}"));
        let mut server =
            Server::new("appendonly yes\nuser default off\nuser app on >secret ~* +@all", "").with_aof(&aof);
        server.login = Some(("app", "secret"));
        match server.try_launch() {
            // Some servers run the transaction whatever the default user may do.
            Ok(()) => assert_eq!(server.client().get::<u8>("DBSIZE"), 5),
            Err(_) => assert_stopped(&mut server, "if the server has skipped a transaction"),
        }
    }
}
