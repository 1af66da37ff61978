//! With `repl-diskless-load swapdb` a replica serves clients while it loads. Their commands are
//! not part of the load.

use crate::prelude::*;
use crate::topology::{follow, node};

/// A primary, and a replica that will take minutes to finish its second full sync.
fn primary_and_loading_replica() -> (Server, Server) {
    let primary = node("repl-diskless-sync yes\nrepl-backlog-size 16384\nrdbcompression no", "");
    let replica = node("repl-diskless-load swapdb\nloading-process-events-interval-bytes 1024", "");
    let mut client = primary.client();
    client.run("BF.ADD f x");
    follow(&replica, &primary);
    replica.client().run("CONFIG SET key-load-delay 10000");
    // The writes that the replica misses overflow the backlog.
    client.run("DEBUG POPULATE 12000 key 1100; MULTI; CLIENT KILL TYPE replica");
    for key in items("missed", 0..10) {
        client.with::<()>("SET", (key, "x".repeat(50_000)));
    }
    client.run("EXEC");
    wait_until("the replica is loading", || replica.client().stat::<u8>("async_loading") == 1);
    (primary, replica)
}

#[test]
fn the_bulk_limit_holds_while_a_replica_loads() {
    if !at_least(7, 0) {
        return;
    }
    let (_primary, replica) = primary_and_loading_replica();
    let mut client = replica.client();
    assert_contains(
        client.error_with("BF.BULKEXISTS f COUNT WIDTH 1", vec![0u8; 5_000_001]),
        "at most 5000000",
    );
    assert_eq!(client.stat::<u8>("async_loading"), 1);
}

#[test]
fn plan_honours_window_while_a_replica_loads() {
    if !at_least(7, 0) {
        return;
    }
    let (primary, replica) = primary_and_loading_replica();
    let (mut client, plan) = (replica.client(), "BF.PLAN 0.01 1000000 WINDOW 60");
    assert_eq!(client.get::<Vec<String>>(plan), primary.client().get::<Vec<String>>(plan));
    assert_eq!(client.stat::<u8>("async_loading"), 1);
}
