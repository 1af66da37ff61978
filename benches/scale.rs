//! `make bench-scale`: loads `ITEMS` phone numbers into one filter at 1%, checks it, saves it,
//! restarts the server and checks it again. The files go to `TMPDIR`.

#[path = "../tests/support/mod.rs"]
mod support;

use std::sync::mpsc;
use std::time::Instant;

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use support::client::Client;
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

fn check(client: &mut Client, items: u64) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut present = |range: std::ops::Range<u64>| -> u64 {
        let call = |_| {
            client.with::<u64>(
                "BF.BULKEXISTS phones COUNT WIDTH",
                (WIDTH, phones((0..CALL).map(|_| random.u64(range.clone())))),
            )
        };
        (0..10).map(call).sum()
    };
    let (members, strangers) = (present(0..items), present(items..1_000_000_000_000));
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

fn main() {
    let items = std::env::var("ITEMS")
        .map_or(Ok(5e9), |items| items.parse::<f64>())
        .expect("ITEMS should be a number") as u64;
    let mut server = Server::start("");
    let mut client = server.client();
    client.run(&format!("BF.RESERVE phones {ERROR} {items}"));
    let size: u64 = client.info("phones", "SIZE");
    println!("{}: {} items take {:.3} GB", support::server::banner(), HumanCount(items), size as f64 / 1e9);

    let (sender, calls) = mpsc::sync_channel(2);
    std::thread::spawn(move || {
        (0..items)
            .step_by(CALL as usize)
            .try_for_each(|first| sender.send(phones(first..items.min(first + CALL))))
    });
    let style = ProgressStyle::with_template("{wide_bar} {human_pos} items, {eta} left").unwrap();
    let (bar, start) = (ProgressBar::new(items).with_style(style), Instant::now());
    for data in calls {
        client.with::<u64>("BF.BULKADD phones NOCREATE COUNT WIDTH", (WIDTH, &data));
        bar.inc((data.len() / WIDTH) as u64);
    }
    bar.finish_and_clear();
    println!(
        "Added in {:.1?}: {:.1} million a second",
        start.elapsed(),
        items as f64 / start.elapsed().as_secs_f64() / 1e6
    );
    check(&mut client, items);

    let start = Instant::now();
    client.run("SAVE");
    println!("Saved in {:.1?}", start.elapsed());
    check_peak(&server, size);
    server.stop();
    let start = Instant::now();
    server.launch();
    println!("Restarted in {:.1?}", start.elapsed());
    check(&mut server.client(), items);
    check_peak(&server, size);
}
