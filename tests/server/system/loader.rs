//! examples/loader.py, as a user runs it.

use std::fs;
use std::process::Stdio;

use crate::prelude::*;
use crate::system::clients::python;

/// Runs the loader with `input` as a file or on standard input. The error is what it printed.
fn loader(server: &Server, arguments: &str, input: &[u8]) -> Result<String, String> {
    let file = server.path("input.txt");
    fs::write(&file, input).unwrap();
    let mut command = python();
    command.arg("examples/loader.py").args(arguments.replace("FILE", file.to_str().unwrap()).split(' '));
    command.args(["--url", &format!("redis://127.0.0.1:{}", server.port)]);
    let output = command.stdin(Stdio::from(fs::File::open(file).unwrap())).output().unwrap();
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
#[ignore = "needs Python: make test"]
fn a_list_saved_on_windows_loads_and_is_checked_against_one_saved_on_unix() {
    let server = Server::new("", "").with_port().started();
    let words = items("wörd", 0..150_000);
    let windows = format!("\u{feff}{}\r\n\r\n", words.join("\r\n"));
    loader(&server, "add words FILE --capacity 200000 --error 1e-9", windows.as_bytes()).unwrap();
    assert_eq!(server.client().present("words", &words), words.len());
    assert_eq!(server.client().get::<usize>("BF.CARD words"), words.len());

    let list = "wörd:7\n\nother\nwörd:0".as_bytes();
    assert_eq!(loader(&server, "check words", list).unwrap(), "wörd:7\nwörd:0\n");
    assert_eq!(loader(&server, "check words FILE --absent", list).unwrap(), "other\n");
    assert_contains(loader(&server, "add words", b"\xff\xfea\0").unwrap_err(), "UTF-16");
    assert_contains(loader(&server, "check typo", list).unwrap_err(), "no filter at typo");
    assert_contains(loader(&server, "add words", b"a\rb\n").unwrap_err(), "CR alone");

    server.client().run("BF.RESERVE deep 0.01 100 EXPANSION 1; BF.RESERVE full 0.01 100000 NONSCALING");
    loader(&server, "add deep", items("", 0..150_000).join("\n").as_bytes()).unwrap();
    assert_eq!(server.client().present("deep", &items("", 0..150_000)), 150_000);
    let refusal = loader(&server, "add full", windows.as_bytes()).unwrap_err();
    assert_eq!(refusal, "loader.py: stopped partway at full: non scaling filter is full\n");
}

#[test]
#[ignore = "needs Python: make test"]
fn shards_spread_one_set_over_a_cluster() {
    let nodes = crate::topology::cluster(3);
    let list = items("phone", 0..100_000).join("\n") + "\n";
    loader(&nodes[0], "add phones --shards 12 --error 1e-9", list.as_bytes()).unwrap();
    assert!(nodes.iter().all(|node| node.client().get::<u8>("DBSIZE") > 0));
    assert_eq!(
        loader(&nodes[1], "check phones --shards 12", format!("other\n{list}").as_bytes()).unwrap(),
        list
    );
    assert_contains(loader(&nodes[2], "check phones --shards 6", b"x").unwrap_err(), "no filter at");
}
