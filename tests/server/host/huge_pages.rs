//! Large layers move into huge pages in the background.

use super::populating::wait_until_populated;
use crate::prelude::*;

/// A filter of 27 MB, in which these items write nearly every page many times.
const RESERVE: &str = "BF.RESERVE f 0.01 20000000";
const ITEMS: u32 = 200_000;
const MOST_OF_IT: u64 = 20 << 20;

fn packed(first: u32) -> Vec<u8> {
    (first..first + ITEMS).flat_map(u32::to_le_bytes).collect()
}

fn huge_bytes(server: &Server) -> u64 {
    let rollup = server.proc_file("smaps_rollup");
    let kib = rollup.lines().find_map(|line| line.strip_prefix("AnonHugePages:")).unwrap();
    kib.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
}

/// Linux collapses on request from 6.1 on. With `always`, the server turns huge pages off for itself.
fn kernel_collapses() -> bool {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    let release = read("/proc/sys/kernel/osrelease");
    let version: Vec<u32> = release.split('.').take(2).filter_map(|part| part.parse().ok()).collect();
    version >= vec![6, 1] && read("/sys/kernel/mm/transparent_hugepage/enabled").contains("[madvise]")
}

fn wait_for_huge_pages(server: &Server) {
    if kernel_collapses() {
        wait_until("the filter is in huge pages", || huge_bytes(server) >= MOST_OF_IT);
    }
}

#[test]
fn a_new_filter_gets_huge_pages_and_gets_them_again_after_a_fork_and_a_restart() {
    for format in FORMATS {
        let (mut server, mut client) = start_with("", format);
        client.run(RESERVE);
        wait_for_huge_pages(&server);
        client.with::<u32>("BF.BULKADD f COUNT WIDTH 4", packed(0));
        // The child that writes the first AOF lives until the AOF is turned off.
        client.run("CONFIG SET rdb-key-save-delay 200000000; CONFIG SET appendonly yes");
        wait_until("the child starts", || client.stat::<u8>("aof_rewrite_in_progress") == 1);
        client.with::<u32>("BF.BULKADD f COUNT WIDTH 4", packed(ITEMS));
        assert!(!kernel_collapses() || huge_bytes(&server) < MOST_OF_IT, "the writes split no pages");
        client.run("CONFIG SET appendonly no; CONFIG SET rdb-key-save-delay 0");
        wait_for_huge_pages(&server);
        client.run("SAVE");
        let mut client = server.restart();
        wait_for_huge_pages(&server);
        for first in [0, ITEMS] {
            assert_eq!(client.with::<u32>("BF.BULKEXISTS f COUNT WIDTH 4", packed(first)), ITEMS);
        }
    }
}

#[test]
fn a_server_that_says_no_keeps_ordinary_pages_until_it_says_yes() {
    let (server, mut client) = start_with("", "HUGE_PAGES no");
    let before = huge_bytes(&server);
    client.run(RESERVE);
    client.with::<u32>("BF.BULKADD f COUNT WIDTH 4", packed(0));
    wait_until_populated(&mut client);
    assert!(!kernel_collapses() || huge_bytes(&server) == before);
    if at_least(7, 0) {
        client.run(&format!("CONFIG SET {} yes", huge_pages_setting(&mut server.client())));
        wait_for_huge_pages(&server);
    }
    assert_eq!(client.with::<u32>("BF.BULKEXISTS f COUNT WIDTH 4", packed(0)), ITEMS);
}

/// The setting's name depends on the server.
fn huge_pages_setting(client: &mut Client) -> String {
    client.get::<Vec<String>>("CONFIG GET *huge-pages").remove(0)
}

#[test]
fn filters_that_are_freed_during_their_move_do_not_hold_up_the_next() {
    let (server, mut client) = start();
    for _ in 0..5 {
        client.run(&format!("FLUSHALL SYNC; {RESERVE}"));
    }
    client.with::<u32>("BF.BULKADD f COUNT WIDTH 4", packed(0));
    wait_until_populated(&mut client);
    wait_for_huge_pages(&server);
    assert_eq!(client.with::<u32>("BF.BULKEXISTS f COUNT WIDTH 4", packed(0)), ITEMS);
}
