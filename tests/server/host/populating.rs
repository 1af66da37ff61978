//! A thread gives large layers their memory, and no call waits for it.

use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use super::memory_guard::{MIB, assert_fits, on_mock_machine, reserve, set_available};
use crate::prelude::*;

const TO_POPULATE: &str = "bf_bytes_to_populate";

pub fn wait_until_populated(client: &mut Client) {
    wait_until("the layers are populated", || client.stat::<u64>(TO_POPULATE) == 0);
}

/// Checks that `work` leads to 50 MiB more of resident memory, without a further call.
#[track_caller]
fn assert_populates(server: &Server, work: impl FnOnce(&mut Client)) {
    let (mut client, before) = (server.client(), server.memory("VmRSS"));
    work(&mut client);
    wait_until("the memory is resident", || server.memory("VmRSS") >= before + 50 * MIB);
    wait_until_populated(&mut client);
}

#[test]
fn a_reserved_layer_gets_its_memory() {
    for arguments in [FORMATS[0], FORMATS[1], "HUGE_PAGES no"] {
        assert_populates(&start_with("", arguments).0, |client| assert_fits(client, "f", 60));
    }
    assert_populates(&start_with("", FORMATS[1]).0, |client| client.run("CF.RESERVE f 60000000"));
}

#[test]
fn a_grown_layer_gets_its_memory() {
    for format in FORMATS {
        let ((server, mut client), members) = (start_with("", format), items("x", 0..2100));
        client.run("BF.RESERVE f 0.01 2000 EXPANSION 20000");
        assert_populates(&server, |client| _ = client.add("f", &members));
        assert_eq!((client.info("f", "FILTERS"), client.present("f", &members)), (2, members.len()));
    }
}

#[test]
fn a_loaded_layer_gets_its_memory() {
    for format in FORMATS {
        let (mut server, mut client) = start_with("", format);
        let empty = server.memory("VmRSS");
        assert_fits(&mut client, "f", 60);
        let header: (u64, Vec<u8>) = client.get("BF.SCANDUMP f 0");
        assert_populates(&start().0, |other| other.load_chunks("f", &[header]));

        client.run("SAVE");
        wait_until_populated(&mut server.restart());
        assert!(server.memory("VmRSS") >= empty + 50 * MIB);
    }
}

#[test]
fn freeing_a_layer_stops_the_work_on_it() {
    let Some((server, mut client)) = on_mock_machine(120, 60_000, 10) else { return };
    let before = server.memory("VmRSS");
    assert_fits(&mut client, "f", 100);
    assert!(client.stat::<u64>(TO_POPULATE) > 99 * MIB);
    client.run("FLUSHALL SYNC");
    assert_eq!(client.stat::<u64>(TO_POPULATE), 0);
    set_available(&server, 60_000);
    assert_fits(&mut client, "next", 4);
    wait_until_populated(&mut client);
    assert!(server.memory("VmRSS") < before + 30 * MIB);
}

#[test]
fn a_machine_that_is_low_on_memory_is_spared_until_it_has_room() {
    let Some((server, mut client)) = on_mock_machine(120, 60_000, 10) else { return };
    let (before, members) = (server.memory("VmRSS"), items("x", 0..100));
    assert_fits(&mut client, "f", 100);
    client.add("f", &members);
    // A thread that did not spare the machine would be well on its way by then.
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert!(client.stat::<u64>(TO_POPULATE) > 99 * MIB);
    assert!(server.memory("VmRSS") < before + 30 * MIB);
    assert_populates(&server, |_| set_available(&server, 60_000));
    assert_eq!(client.present("f", &members), members.len());
}

#[test]
fn a_layer_that_calls_have_written_needs_no_room_for_a_second_copy() {
    let Some((server, mut client)) = on_mock_machine(120, 60_000, 10) else { return };
    assert_fits(&mut client, "f", 60);
    client.add("f", &items("x", 0..100_000));
    set_available(&server, 170);
    wait_until_populated(&mut client);
    assert_fits(&mut client, "next", 150);
}

#[test]
fn a_layer_that_calls_have_filled_is_done_even_on_a_machine_that_stays_low() {
    let Some((_server, mut client)) = on_mock_machine(120, 60_000, 10) else { return };
    assert_fits(&mut client, "f", 8);
    client.add("f", &items("x", 0..100_000));
    wait_until_populated(&mut client);
}

#[test]
fn a_layer_that_a_forked_child_shares_is_left_alone_and_a_newer_one_is_populated() {
    let Some((server, mut client)) = on_mock_machine(120, 60_000, 10) else { return };
    assert_fits(&mut client, "shared", 60);
    client.run("CONFIG SET rdb-key-save-delay 100000000; BGSAVE");
    set_available(&server, 60_000);
    assert_fits(&mut client, "newer", 20);
    wait_until("the newer layer is populated", || client.stat::<u64>(TO_POPULATE) < 62 * MIB);
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert!(client.stat::<u64>(TO_POPULATE) > 58 * MIB);
}

#[test]
fn a_client_that_hangs_up_after_writing_to_a_fresh_filter_loses_nothing() {
    let ((server, mut client), members) = (start(), items("x", 0..20_000));
    let mut pipe = redis::pipe();
    let line = reserve(&mut client, "f", 200);
    pipe.add_command(redis::Cmd::new().arg(line.split(' ').collect::<Vec<_>>()).clone());
    pipe.cmd("BF.MADD").arg("f").arg(&members);
    for key in items("key", 0..1000) {
        pipe.set(key, "value");
    }
    // The server drops any client whose reply it cannot send, so this one closes only its own direction.
    let mut link = UnixStream::connect(server.path("socket")).unwrap();
    link.write_all(&pipe.get_packed_pipeline()).unwrap();
    link.shutdown(Shutdown::Write).unwrap();
    std::io::copy(&mut link, &mut std::io::sink()).unwrap();
    assert_eq!((client.get("DBSIZE"), client.present("f", &members)), (1001, members.len()));
}
