//! Windows whose calls are slow, or whose clock was wrong.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::host::aof::command;
use crate::prelude::*;
use crate::topology::{assert_same, follow, node};

#[test]
fn the_largest_call_on_the_shortest_window_keeps_its_items_or_fails() {
    let (primary, replica) = (node("", ""), node("", ""));
    follow(&replica, &primary);
    let mut client = primary.client();
    let data: Vec<u8> = (0..5_000_000u32).flat_map(u32::to_le_bytes).collect();
    // A small capacity and a low rate make the slowest adds.
    client.run("BF.RESERVE f 1e-9 1000 WINDOW 1; MULTI");
    client.reply("BF.BULKADD f COUNT WIDTH 4", &data);
    client.reply("BF.BULKEXISTS f COUNT WIDTH 4", &data[..4000]);
    let Value::Array(replies) = client.reply("EXEC", None::<u8>) else { panic!("EXEC failed") };
    match error_text(&replies[0]) {
        // Only a machine that slows down in the middle of the call gets here.
        Some(error) => assert_contains(error, "about to expire"),
        None => assert_eq!(replies[1], Value::Int(1000)),
    }
    client.run("CLIENT PAUSE 100000 WRITE");
    assert_same(&replica, &primary);
}

#[test]
fn a_window_that_is_ahead_of_the_clock_is_logged_and_reset_by_clearing_it() {
    let tomorrow = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64 + 86_400_000;
    // The lower rate gives a window that is made of Bloom filters.
    for rate in ["1e-9", "1e-15"] {
        let step = command(&format!("BF.INSERT w ERROR {rate} SEED 1 WINDOW 1 TIME {tomorrow} ITEMS"), "old");
        let config = format!("{PLAIN_AOF}\nrepl-diskless-sync-delay 0");
        let (primary, replica) =
            (Server::new(&config, "").with_aof(&[step]).with_port().started(), node("", ""));
        follow(&replica, &primary);
        let mut client = primary.client();
        client.run("EXPIRE w 9999; BF.ADD w stuck");
        assert_contains(primary.log(), "the window \"w\" is 86");

        client.run("BF.CLEAR w; BF.ADD w new");
        assert_contains(primary.log(), "is reset");
        assert!(!client.get::<bool>("BF.EXISTS w stuck") && client.get::<i64>("TTL w") > 0);
        wait_until("the new item expires", || !client.get::<bool>("BF.EXISTS w new"));
        client.run("CLIENT PAUSE 100000 WRITE");
        assert_same(&replica, &primary);
    }
}
