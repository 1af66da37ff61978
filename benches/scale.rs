//! `make bench-scale`: loads `ITEMS` phone numbers into one filter at 1%, checks it, saves it,
//! restarts the server and checks it again. The files go to `TMPDIR`.
//!
//! With `FAMILY=CF` it loads a filter that can delete, checks it, deletes half and checks it again.

#[path = "../tests/support/mod.rs"]
mod support;

use std::ops::Range;
use std::sync::mpsc;
use std::time::Instant;

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use support::client::{Client, Family};
use support::item_count;
use support::server::Server;

const ERROR: f64 = 0.01;
const CALL: u64 = 1_000_000;
const WIDTH: usize = 13;

/// Distinct numbers like +104729000017, for indices below 10^12: the factor shares none with it.
fn phones(indices: impl Iterator<Item = u64>) -> Vec<u8> {
    let mut data = Vec::with_capacity(CALL as usize * WIDTH);
    for index in indices {
        let (mut number, mut phone) = (index * 15_485_863 % 1_000_000_000_000, [b'+'; WIDTH]);
        for digit in phone[1..].iter_mut().rev() {
            (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
        }
        data.extend(phone);
    }
    data
}

/// Samples the members, and the numbers after them, which were never added.
fn check(client: &mut Client, members: Range<u64>) {
    let line = format!("{}.BULKEXISTS phones COUNT WIDTH", client.family);
    let mut random = fastrand::Rng::with_seed(1);
    let mut present = |range: Range<u64>| -> u64 {
        let call =
            |_| client.with::<u64>(&line, (WIDTH, phones((0..CALL).map(|_| random.u64(range.clone())))));
        (0..10).map(call).sum()
    };
    let (members, strangers) = (present(members.clone()), present(members.end..1_000_000_000_000));
    let rate = strangers as f64 / (10 * CALL) as f64;
    println!(
        "{} of {} sampled members found; {:.3}% false positives",
        HumanCount(members),
        HumanCount(10 * CALL),
        rate * 100.0
    );
    assert!(members == 10 * CALL && rate <= ERROR);
}

fn check_peak(server: &Server, size: u64) {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    let kibibytes: f64 =
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    println!(
        "Peak resident memory: {:.3} GB, {:.3} times the filter",
        kibibytes * 1024e-9,
        kibibytes * 1024.0 / size as f64
    );
    // An empty server and its buffers take up to 100 MB, which counts when the run is scaled down.
    assert!(kibibytes * 1024.0 <= 1.1 * size as f64 + 1e8);
}

/// Sends the first `items` numbers to a bulk command, prints the time, and returns the total of the replies.
fn send(client: &mut Client, line: &str, items: u64, verb: &str) -> u64 {
    let (sender, calls) = mpsc::sync_channel(2);
    std::thread::spawn(move || {
        (0..items)
            .step_by(CALL as usize)
            .try_for_each(|first| sender.send(phones(first..items.min(first + CALL))))
    });
    let style = ProgressStyle::with_template("{wide_bar} {human_pos} items, {eta} left").unwrap();
    let (bar, start) = (ProgressBar::new(items).with_style(style), Instant::now());
    let mut total = 0;
    for data in calls {
        total += client.with::<u64>(line, (WIDTH, &data));
        bar.inc((data.len() / WIDTH) as u64);
    }
    bar.finish_and_clear();
    println!(
        "{verb} in {:.1?}: {:.1} million a second",
        start.elapsed(),
        items as f64 / start.elapsed().as_secs_f64() / 1e6
    );
    total
}

fn bloom(items: u64) {
    let mut server = Server::start("");
    let mut client = server.client();
    client.run(&format!("BF.RESERVE phones {ERROR} {items}"));
    let size: u64 = client.info("phones", "SIZE");
    println!("{}: {} items take {:.3} GB", support::server::banner(), HumanCount(items), size as f64 / 1e9);

    send(&mut client, "BF.BULKADD phones NOCREATE COUNT WIDTH", items, "Added");
    check(&mut client, 0..items);

    let start = Instant::now();
    client.run("SAVE");
    println!("Saved in {:.1?}", start.elapsed());
    check_peak(&server, size);
    server.stop();
    let start = Instant::now();
    server.launch();
    println!("Restarted in {:.1?}", start.elapsed());
    check(&mut server.client(), 0..items);
    check_peak(&server, size);
}

fn cuckoo(items: u64) {
    let server = Server::start("").with_family(Family::Cf);
    let mut client = server.client();
    client.run(&format!("CF.RESERVE phones {items} ERROR {ERROR}"));
    println!("{}", support::server::banner());
    let report = |client: &mut Client, members: Range<u64>| {
        let (size, count) = (client.info::<f64>("phones", "SIZE"), members.end - members.start);
        println!(
            "{} items take {:.3} GB, {:.2} bits each; the server has {:.3} GB allocated, {:.3} GB resident",
            HumanCount(count),
            size / 1e9,
            size * 8.0 / count as f64,
            client.stat::<f64>("used_memory") / 1e9,
            server.memory("VmRSS") as f64 / 1e9
        );
        assert_eq!(client.info::<u64>("phones", "ITEMS"), count);
        check(client, members);
    };
    assert_eq!(send(&mut client, "CF.BULKADD phones NOCREATE COUNT WIDTH", items, "Added"), items);
    report(&mut client, 0..items);
    assert_eq!(send(&mut client, "CF.BULKDEL phones COUNT WIDTH", items / 2, "Deleted half"), items / 2);
    report(&mut client, items / 2..items);
    println!("Peak resident memory: {:.3} GB", server.memory("VmHWM") as f64 / 1e9);
}

fn main() {
    match std::env::var("FAMILY").unwrap_or_default().to_uppercase().as_str() {
        "" | "BF" => bloom(item_count(5_000_000_000)),
        "CF" => cuckoo(item_count(1_000_000_000)),
        _ => panic!("FAMILY should be BF or CF"),
    }
}
