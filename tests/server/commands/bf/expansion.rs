//! Stored filters in RedisBloom's format whose expansion is over the limit, as old releases of
//! RedisBloom allowed.

use crate::host::aof::command;
use crate::prelude::*;
use crate::topology::{assert_same, follow, node};

/// The dump of a filter that holds `x`, with this expansion in its header.
fn dump_with_expansion(expansion: u32) -> Dump {
    let (_server, mut client) = start_with("", FORMATS[1]);
    client.run("BF.ADD f x");
    let mut dump = client.scan_dump("f");
    dump[0].1[16..20].copy_from_slice(&expansion.to_le_bytes());
    dump
}

#[test]
fn a_clients_header_with_an_expansion_over_the_limit_is_refused() {
    let (_server, mut client) = start();
    for expansion in [32_769, u32::MAX] {
        assert_contains(client.error_with("BF.LOADCHUNK f", &dump_with_expansion(expansion)[0]), "expansion");
    }
    client.load_chunks("f", &dump_with_expansion(32_768));
    assert_eq!(client.info::<u32>("f", "EXPANSION"), 32_768);
}

#[test]
fn an_expansion_over_the_limit_loads_from_files_and_primaries_but_not_from_a_clients_restore() {
    let commands: Vec<_> =
        dump_with_expansion(40_000).iter().map(|chunk| command("BF.LOADCHUNK f", chunk)).collect();
    let config = format!("{PLAIN_AOF}\nrepl-diskless-sync-delay 0");
    let (primary, replica) =
        (Server::new(&config, "").with_aof(&commands).with_port().started(), node("", ""));
    follow(&replica, &primary);
    assert_same(&replica, &primary);
    let mut client = primary.client();
    client.run("DEBUG RELOAD");
    assert_eq!((client.info("f", "EXPANSION"), client.get("BF.EXISTS f x")), (40_000, true));

    let payload: Vec<u8> = client.get("DUMP f");
    let replayed = Server::new(PLAIN_AOF, "").with_aof(&[command("RESTORE f 0", &payload)]).started();
    assert_eq!(replayed.client().digest(), client.digest());
    assert_contains(client.error_with("RESTORE restored 0", payload), "Bad data format");
    assert_contains(primary.log(), "expansion");
}
