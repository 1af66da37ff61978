//! Commands on a large filter that is nearly empty leave its unwritten pages alone.

use crate::prelude::*;

/// Of the filter's 250,000 pages.
const FEW_FAULTS: u64 = 1500;
const LITTLE_MEMORY: u64 = 16 << 20;

/// A server with a filter `f` of about 1 GB that holds `x`.
fn start_with_large_filter(format: &str) -> (Server, Client) {
    let (server, mut client) = start_with("", format);
    client.run("BF.RESERVE f 0.01 750000000; BF.ADD f x");
    (server, client)
}

fn page_faults(server: &Server) -> u64 {
    let stat = server.proc_file("stat");
    stat.rsplit_once(')').unwrap().1.split_whitespace().nth(7).unwrap().parse().unwrap()
}

/// How much more memory is resident after `work`.
fn resident_growth(server: &Server, work: impl FnOnce()) -> u64 {
    let before = server.memory("VmRSS");
    work();
    server.memory("VmRSS").saturating_sub(before)
}

#[track_caller]
fn assert_cheap(server: &Server, line: &str) {
    let (mut client, before) = (server.client(), page_faults(server));
    let resident = resident_growth(server, || client.run(line));
    let faults = page_faults(server) - before;
    assert!(
        faults < FEW_FAULTS && resident < LITTLE_MEMORY,
        "{line}: {faults} page faults, {resident} bytes"
    );
}

fn answers(client: &mut Client, key: &str) -> (bool, bool) {
    client.get(&format!("BF.MEXISTS {key} x y"))
}

#[track_caller]
fn assert_same_digest(client: &mut Client, keys: &str) {
    let (first, second): (String, String) = client.get(&format!("DEBUG DIGEST-VALUE {keys}"));
    assert_eq!(first, second);
}

#[test]
fn clear_touches_only_written_pages() {
    for format in FORMATS {
        let (server, mut client) = start_with_large_filter(format);
        assert_cheap(&server, "BF.CLEAR f");
        assert_eq!(answers(&mut client, "f"), (false, false));
        client.run("BF.ADD f y");
        assert_eq!((answers(&mut client, "f"), client.get("BF.CARD f")), ((false, true), 1));
    }
}

#[test]
fn copy_touches_only_written_pages() {
    for format in FORMATS {
        let (server, mut client) = start_with_large_filter(format);
        assert_cheap(&server, "COPY f copy");
        assert_eq!(answers(&mut client, "copy"), (true, false));
        assert_same_digest(&mut client, "f copy");
    }
}

#[test]
fn a_copy_is_about_as_resident_as_its_source() {
    for format in FORMATS {
        let (server, mut client) = start_with_large_filter(format);
        let members = items("x", 0..2000);
        let source = resident_growth(&server, || assert_eq!(client.add("f", &members), 2000));
        let copy = resident_growth(&server, || client.run("COPY f copy"));
        assert!(copy < source * 3 / 2 + (2 << 20), "{format}: {copy} bytes for a source of {source}");
        assert_eq!(
            (client.present("copy", &members), client.present("copy", &items("y", 0..2000))),
            (2000, 0)
        );
        assert_same_digest(&mut client, "f copy");
    }
}

#[test]
fn merge_touches_only_written_pages() {
    let (server, mut client) = start_with_large_filter(FORMATS[0]);
    assert_cheap(&server, "BF.MERGE union f");
    assert_eq!(answers(&mut client, "union"), (true, false));
    client.run("BF.ADD f y");
    assert_cheap(&server, "BF.MERGE union f");
    assert_eq!(answers(&mut client, "union"), (true, true));
}

#[test]
fn the_digest_touches_only_written_pages_and_depends_only_on_the_bits() {
    for format in FORMATS {
        let (server, mut client) = start_with_large_filter(format);
        assert_cheap(&server, "DEBUG DIGEST");
        let with_x = client.digest();
        client.present("f", &items("absent", 0..1000));
        assert_eq!(client.digest(), with_x);
        client.run("BF.CLEAR f; BF.ADD f y; COPY f copy");
        assert_same_digest(&mut client, "f copy");
        client.run("BF.CLEAR f; BF.CLEAR copy; BF.ADD f x; BF.ADD copy y");
        let (x, y): (String, String) = client.get("DEBUG DIGEST-VALUE f copy");
        assert_ne!(x, y);
    }
}

/// Such advice would keep huge pages from whatever the allocator puts there next.
#[test]
fn freeing_a_filter_gives_the_kernel_no_advice() {
    let advised_kib = |server: &Server| {
        let (mut size, mut total) = (0, 0);
        for line in server.proc_file("smaps").lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["Size:", kib, _] => size = kib.parse::<u64>().unwrap(),
                ["VmFlags:", ref flags @ ..] if flags.contains(&"nh") => total += size,
                _ => {}
            }
        }
        total
    };
    let (server, mut client) = start();
    let before = advised_kib(&server);
    client.run("BF.RESERVE f 0.01 200000000; BF.ADD f x; FLUSHALL SYNC");
    // The kernel gives thread stacks the same flag, and the allocator may start a thread.
    let after = advised_kib(&server);
    assert!(after < before + (64 << 10), "{before} KiB before, {after} after");
}
