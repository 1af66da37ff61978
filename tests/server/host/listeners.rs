//! A primary skips the work of replication while nothing listens. No later replica may miss a write.

use crate::prelude::*;
use crate::topology::{assert_same, catch_up, follow, node};

/// A replica that ran the calls as they were typed would make other filters.
const OTHER_DEFAULTS: &str = "INITIAL_SIZE 10 ERROR_RATE 0.2 EXPANSION 4";

/// Creates filters in every way. Each gets a random seed.
fn create(client: &mut Client, prefix: &str) {
    let lines = "BF.RESERVE @a 0.01 100; BF.ADD @b x; BF.MADD @c x y; BF.INSERT @d CAPACITY 9000 ITEMS x; \
        BF.BULKADD @e LINES x; BF.RESERVE @f 0.01 100 WINDOW 9999; BF.INSERT @g WINDOW 9999 ITEMS x; \
        BF.MERGE @h @g; CF.RESERVE @i 100; CF.ADD @j x; CF.INSERT @k ITEMS x x; BF.ADD @a x; BF.ADD @f x";
    client.run(&lines.replace('@', prefix));
}

#[test]
fn a_replica_gets_what_was_created_before_during_and_after_its_sync() {
    for diskless in ["yes", "no"] {
        let primary = node(&format!("repl-diskless-sync {diskless}\nrdb-key-save-delay 50000"), "");
        let (replica, mut client) = (node("", OTHER_DEFAULTS), primary.client());
        create(&mut client, "before");
        replica.client().run(&format!("REPLICAOF 127.0.0.1 {}", primary.port));
        let (mut follower, mut round) = (replica.client(), 0);
        wait_until("the sync starts", || client.stat::<u8>("connected_slaves") == 1);
        wait_until("the sync ends", || {
            if round < 3 || client.stat::<u8>("rdb_bgsave_in_progress") == 1 {
                create(&mut client, &format!("during{round}"));
                round += 1;
            }
            follower.stat::<String>("master_link_status") == "up"
        });
        create(&mut client, "after");
        assert_same(&replica, &primary);
    }
}

#[test]
fn a_partial_resync_brings_what_was_created_while_the_replica_was_away() {
    let (primary, replica) = (node("", ""), node("", OTHER_DEFAULTS));
    let mut client = primary.client();
    create(&mut client, "before");
    follow(&replica, &primary);
    // The replica keeps its place while it waits for a primary that never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    replica.client().run(&format!("REPLICAOF 127.0.0.1 {}", silent.local_addr().unwrap().port()));
    wait_until("the replica has left", || client.stat::<u8>("connected_slaves") == 0);
    create(&mut client, "away");
    follow(&replica, &primary);
    assert_same(&replica, &primary);
    assert_eq!((client.stat::<u8>("sync_full"), client.stat::<u8>("sync_partial_ok")), (1, 1));
}

#[test]
fn a_former_primary_catches_up_with_what_its_heir_created_alone() {
    let (primary, heir) = (node("", OTHER_DEFAULTS), node("repl-ping-replica-period 3600", ""));
    primary.client().run("CONFIG SET repl-ping-replica-period 3600");
    create(&mut heir.client(), "alone");
    follow(&heir, &primary);
    create(&mut primary.client(), "before");
    catch_up(&heir, &primary);
    heir.client().run("REPLICAOF NO ONE");
    create(&mut heir.client(), "promoted");
    follow(&primary, &heir);
    assert_same(&primary, &heir);
    assert_eq!(heir.client().stat::<u8>("sync_partial_ok"), 1);
}

#[test]
fn an_aof_that_is_turned_on_later_holds_every_filter() {
    let (mut server, mut client) = start();
    create(&mut client, "before");
    client.run("CONFIG SET appendonly yes");
    create(&mut client, "during");
    client.wait_for_children();
    create(&mut client, "after");
    let digest = client.digest();
    (server.config, server.load_arguments) = ("appendonly yes".into(), OTHER_DEFAULTS.into());
    assert_eq!(server.restart().digest(), digest);
}
