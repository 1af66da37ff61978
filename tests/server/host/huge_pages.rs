//! Large layers move into huge pages in the background.

use std::thread::sleep;
use std::time::Duration;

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
fn a_written_filter_moves_into_huge_pages_again_after_a_fork_and_a_restart() {
    for format in FORMATS {
        let (mut server, mut client) = start_with("rdb-key-save-delay 500000", format);
        client.run(RESERVE);
        client.with::<u32>("BF.BULKADD f COUNT WIDTH 4", packed(0));
        wait_for_huge_pages(&server);
        client.run("BGSAVE");
        client.with::<u32>("BF.BULKADD f COUNT WIDTH 4", packed(ITEMS));
        wait_until("the child ends", || client.stat::<u8>("rdb_bgsave_in_progress") == 0);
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
fn a_sparse_filter_and_a_server_that_says_no_keep_ordinary_pages() {
    let ((sparse, mut few), (refusing, mut many)) = (start(), start_with("", "HUGE_PAGES no"));
    let before = [&sparse, &refusing].map(huge_bytes);
    few.run(RESERVE);
    few.add("f", &items("x", 0..1000));
    // Lookups map pages too, but those take no memory.
    few.with::<u32>("BF.BULKEXISTS f COUNT WIDTH 4", packed(0));
    many.run(RESERVE);
    many.with::<u32>("BF.BULKADD f COUNT WIDTH 4", packed(0));
    sleep(Duration::from_secs(1));
    if kernel_collapses() {
        assert_eq!([&sparse, &refusing].map(huge_bytes), before);
    }
    assert_eq!(few.present("f", &items("x", 0..1000)), 1000);
}

#[test]
fn a_filter_that_is_cleared_during_its_move_does_not_hold_up_the_next() {
    let (server, mut client) = start();
    client.run(RESERVE);
    for _ in 0..5 {
        client.run("BF.CLEAR f");
        let before = huge_bytes(&server);
        client.with::<u32>("BF.BULKADD f COUNT WIDTH 4", packed(0));
        wait_until("the move begins", || !kernel_collapses() || huge_bytes(&server) > before);
    }
    assert_eq!(client.with::<u32>("BF.BULKEXISTS f COUNT WIDTH 4", packed(0)), ITEMS);
}
