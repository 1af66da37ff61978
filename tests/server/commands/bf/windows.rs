//! Windows against the real clock. tests/sketch/filter/windows.rs has the long runs.

use crate::prelude::*;
use crate::topology::{assert_same, follow, node, restart_frozen};

fn now(client: &mut Client) -> u64 {
    let (seconds, micros): (u64, u64) = client.get("TIME");
    seconds * 1000 + micros / 1000
}

#[test]
fn an_item_is_present_for_the_window_and_absent_after_a_quarter_more() {
    let (_server, mut client) = start();
    let before = now(&mut client);
    assert_eq!(client.get::<(u8, u8)>("BF.INSERT f ERROR 1e-9 WINDOW 1 ITEMS a a"), (1, 0));
    let after = now(&mut client);
    wait_until("the item is forgotten", || {
        let (asked, present, answered) =
            (now(&mut client), client.get::<bool>("BF.EXISTS f a"), now(&mut client));
        assert!(if present { asked <= after + 1250 } else { answered >= before + 1000 });
        !present
    });
    assert_eq!(
        (client.get::<u8>("BF.CARD f"), client.get::<u8>("BF.ADD f a"), client.info("f", "WINDOW")),
        (0, 1, 1)
    );
}

#[test]
fn a_replica_and_a_late_replay_hold_the_primarys_bits_and_renew_nothing() {
    let (mut primary, replica) = (node(PLAIN_AOF, ""), node("", ""));
    follow(&replica, &primary);
    let mut client = primary.client();
    client.run("BF.RESERVE f 1e-9 100000 WINDOW 1");
    let end = now(&mut client) + 1600;
    wait_until("several slices have passed", || {
        let time = now(&mut client);
        client.run(&format!("BF.MADD f renewed {time}; BF.MERGE union f; BF.MERGE new{} f", time / 400));
        time > end
    });
    // While writes are paused, the background scan moves no window on.
    client.run("CLIENT PAUSE 100000 WRITE");
    assert_same(&replica, &primary);
    wait_until("the window has passed", || !client.get::<bool>("BF.EXISTS f renewed"));
    let digest = client.digest();
    let (mut client, _silent) = restart_frozen(&mut primary);
    assert_eq!((client.digest(), client.get("BF.EXISTS f renewed")), (digest, false));
}

#[test]
fn the_memory_of_a_burst_comes_back_without_further_writes() {
    let (primary, replica) = (node("", ""), node("", ""));
    follow(&replica, &primary);
    let mut client = primary.client();
    client.run("SELECT 3; BF.RESERVE f 0.01 100 WINDOW 1");
    let size: u64 = client.info("f", "SIZE");
    client.run("MULTI");
    client.reply("BF.MADD f", items("x", 0..20_000));
    client.run("BF.INFO f SIZE");
    assert!(client.get::<(Value, (u64,))>("EXEC").1.0 > 20 * size);
    client.run("BF.MERGE union f");
    wait_until("the burst has aged out", || {
        ["f", "union"].iter().all(|key| client.info::<u64>(key, "SIZE") <= size)
    });
    assert_same(&replica, &primary);
}

#[test]
fn bad_window_options_are_refused() {
    let (_server, mut client) = start_with("", "EXPANSION 0");
    for options in ["WINDOW", "WINDOW 0", "WINDOW -1", "WINDOW 1.5", "WINDOW 1d", "WINDOW 4294967296"] {
        assert_contains(
            client.error(&format!("BF.RESERVE f 0.01 9 {options}")),
            "WINDOW must be a whole number",
        );
    }
    assert_contains(client.error("BF.RESERVE f 0.01 9 WINDOW 9 NONSCALING"), "cannot be NONSCALING");
    client.run("BF.RESERVE f 0.01 9 WINDOW 9");
    assert_eq!(client.info::<u8>("f", "EXPANSION"), 2);
}
