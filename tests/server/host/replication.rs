use crate::prelude::*;
use crate::system::model::{Model, Workload};
use crate::topology::{assert_same, follow, node};

/// `other_defaults` is the replica's load arguments.
pub fn assert_replica_stays_equal<M: Model>(other_defaults: &str) {
    for seed in 0..rounds(3, 30) as usize {
        let (diskless, load) = [("no", "disabled"), ("yes", "swapdb"), ("yes", "on-empty-db")][seed % 3];
        let primary =
            node(&format!("repl-diskless-sync {diskless}"), FORMATS[seed % 2]).with_family(M::FAMILY);
        let replica = node(
            &format!("repl-diskless-load {load}\nmaxmemory 100mb"),
            &format!("{other_defaults} {}", FORMATS[1 - seed % 2]),
        )
        .with_family(M::FAMILY);
        let (mut workload, mut client) = (M::new(seed as u64), primary.client());
        workload.run(&mut client, 300);
        follow(&replica, &primary);
        workload.run(&mut client, 600);
        assert_same(&replica, &primary);

        client.run("CONFIG SET repl-backlog-size 64mb; CLIENT KILL TYPE replica");
        workload.run(&mut client, 300);
        assert_same(&replica, &primary);
        assert_eq!((client.stat::<u8>("sync_full"), client.stat::<u8>("sync_partial_ok")), (1, 1));

        replica.client().run("REPLICAOF NO ONE");
        follow(&primary, &replica);
        workload.check_all(&mut replica.client());
        workload.run(&mut replica.client(), 300);
        assert_same(&primary, &replica);
    }
}

#[test]
fn a_replica_with_other_defaults_stays_equal_through_syncs_and_a_failover() {
    assert_replica_stays_equal::<Workload>("INITIAL_SIZE 3 ERROR_RATE 0.2 EXPANSION 0");
}

#[test]
fn a_call_that_changes_nothing_sends_nothing() {
    let (_server, mut client) = start_with("appendonly yes\nappendfsync always", "");
    client.run("BF.RESERVE f 1e-9 2 NONSCALING; BF.MADD f a b; BF.RESERVE empty 0.1 9; BF.INSERT w WINDOW 4e9 ITEMS a");
    let chunk = client.scan_dump("f").remove(1);
    let written = |client: &mut Client| {
        (client.stat::<u64>("aof_current_size"), client.stat::<u64>("rdb_changes_since_last_save"))
    };
    let before = written(&mut client);
    let lines = "ADD f a; ADD f c; MADD f a c; INSERT f ITEMS b; BULKADD f LINES c; RESERVE f 0.1 9; MERGE f f; \
        CLEAR empty; INSERT new NOCREATE ITEMS a; ADD w a; ADVANCE w 99999999999999; EXISTS w a";
    for line in lines.split("; ") {
        client.reply(&format!("BF.{line}"), None::<u8>);
    }
    client.load_chunks("f", &[chunk]);
    assert_eq!(written(&mut client), before);
    assert_eq!(client.stat::<u8>("bf_refusals_full"), 3);
}
