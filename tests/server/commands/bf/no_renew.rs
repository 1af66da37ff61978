//! NORENEW.

use crate::prelude::*;
use crate::topology::{assert_same, follow, node};

#[test]
fn an_item_that_is_met_all_the_time_still_comes_due_and_replicas_agree() {
    let (primary, replica) = (node("", ""), node("", ""));
    let mut client = primary.client();
    follow(&replica, &primary);
    // One shard, many shards, and Bloom filters.
    for (key, shape) in [("small", "1e-9 100"), ("large", "1e-9 100000"), ("blooms", "1e-13 100")] {
        client.run(&format!("BF.RESERVE {key} {shape} WINDOW 1"));
        assert_eq!(
            client.get::<[bool; 3]>(&format!("BF.INSERT {key} NORENEW ITEMS a b a")),
            [true, true, false]
        );
        let (mut fresh, mut due) = (0, [false; 2]);
        wait_until("both are due again", || {
            fresh += 1;
            due[0] |= client.get::<[bool; 2]>(&format!("BF.INSERT {key} NORENEW ITEMS a x{fresh}"))[0];
            let bitmap: Vec<u8> =
                client.with(&format!("BF.BULKADD {key} NORENEW LINES"), format!("b\ny{fresh}"));
            assert!(bitmap[0] & 0x40 > 0);
            due[1] |= bitmap[0] & 0x80 > 0;
            client.run(&format!(
                "BF.INSERT {key} NORENEW ITEMS x{fresh}; BF.BULKADD {key} NORENEW LINES y{fresh}"
            ));
            due == [true; 2]
        });
        assert!(fresh > 1);
        // This stops the windows from moving on, so that the two can be compared.
        client.run("CLIENT PAUSE 9999 WRITE");
        assert_same(&replica, &primary);
        client.run("CLIENT UNPAUSE");
    }
    assert_eq!(client.get::<[bool; 2]>("BF.INSERT plain NORENEW ITEMS a a"), [true, false]);
}
