//! The `bloomline` program, by the wall clock.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::rig::percentile;
use crate::support::item_count;
use crate::support::server::Server;

pub fn files() {
    let (server, items) = (Server::new("", "").with_port().started(), item_count(10_000_000));
    let write = |name: &str, header: &str, row: fn(u64) -> String| {
        let mut file = std::io::BufWriter::new(std::fs::File::create(server.path(name)).unwrap());
        write!(file, "{header}").unwrap();
        (2_000_000_000..2_000_000_000 + items).for_each(|number| writeln!(file, "{}", row(number)).unwrap());
    };
    write("phones.txt", "", |number| format!("+1{number}"));
    write("strangers.txt", "", |number| format!("+2{number}"));
    write("calls.csv", "time,phone,note\n", |number| format!("12:00,+1{number},\"a, b\""));
    println!("\n| bloomline, with {items} phone numbers | Seconds |\n|---|---:|");
    for line in [
        "add one phones.txt --replace",
        "add phones phones.txt --shards 12 --replace",
        "check phones phones.txt",
        "check phones strangers.txt",
        "check phones calls.csv --column phone",
        "add deletable phones.txt --deletable --shards 12 --replace",
        "add phones phones.txt --file set.bloom --replace",
        "check phones phones.txt --file set.bloom",
    ] {
        let time = |_| {
            let (mut command, start) = (Command::new(env!("CARGO_BIN_EXE_bloomline")), Instant::now());
            command.args(line.split(' ')).arg(format!("--url=redis://127.0.0.1:{}", server.port));
            assert!(
                command.current_dir(server.path("")).stdout(Stdio::null()).output().unwrap().status.success()
            );
            start.elapsed().as_secs_f64()
        };
        println!("| `{line}` | {:.2} |", percentile((0..5).map(time).collect(), 0.5));
    }
}
