//! Real clients, through their typed APIs.

use std::process::Command;

use redis::TypedCommands;
use redis::bloom::{BloomFilterInfoType, BloomFilterInsertOptions, BloomFilterScalingOptions};

use crate::prelude::*;

#[test]
fn redis_rs_works_in_both_protocols() {
    for (protocol, format) in [(2, FORMATS[0]), (3, FORMATS[0]), (3, FORMATS[1])] {
        let server = Server::new("", format).started();
        let mut link = Client::connect(&server.url(protocol)).unwrap().connection;
        link.bf_reserve_options("f", 1e-6, 2, BloomFilterScalingOptions::ExpansionRate(4)).unwrap();
        assert!(link.bf_add("f", "a").unwrap() && link.bf_exists("f", "a").unwrap());
        assert_eq!(link.bf_madd("f", &["a", "b"]).unwrap(), [false, true]);
        assert_eq!(
            link.bf_insert_options("f", &["c"], BloomFilterInsertOptions::default().nocreate()).unwrap(),
            [true]
        );
        assert_eq!((link.bf_card("f").unwrap(), link.bf_info("f").unwrap().len()), (3, 5));
        assert_eq!(*link.bf_info_type("f", BloomFilterInfoType::Filters).unwrap(), 2.0);
        let mut chunk = link.bf_scandump("f", 0).unwrap();
        while chunk.iterator != 0 {
            let next = link.bf_scandump("f", chunk.iterator).unwrap();
            link.bf_loadchunk("copy", std::mem::replace(&mut chunk, next)).unwrap();
        }
        assert_eq!(link.bf_mexists("copy", &["a", "c", "z"]).unwrap(), [true, true, false]);
    }
}

/// The interpreter that has the packages of tests/clients/requirements.txt.
pub fn python() -> Command {
    let mut command = Command::new(std::env::var("PYTHON").expect("run this through make"));
    command.current_dir(env!("CARGO_MANIFEST_DIR"));
    command
}

fn run_against_each_format(command: &mut Command) {
    for format in FORMATS {
        let server = Server::new("", format).with_port().started();
        assert!(command.env("PORT", server.port.to_string()).status().unwrap().success(), "{format}");
    }
}

#[test]
#[ignore = "needs Python: make test-clients"]
fn redis_py_works() {
    run_against_each_format(python().args(["-m", "pytest", "--quiet", "tests/clients"]));
}

#[test]
#[ignore = "needs Python: make test-clients"]
fn the_python_package_works() {
    let mut pytest = python();
    pytest
        .args(["-m", "pytest", "--quiet", "clients/python/tests"])
        .env("MODULE", crate::support::server::module());
    assert!(
        pytest
            .env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/clients/python/src"))
            .status()
            .unwrap()
            .success()
    );
}

#[test]
#[ignore = "needs Node.js: make test-clients"]
fn node_redis_works() {
    run_against_each_format(Command::new("node").args(["--test", "tests/clients/node_redis.test.mjs"]));
}

#[test]
#[ignore = "needs Node.js: make test-clients"]
fn the_manuals_snippet_for_node_prints_what_its_comment_says_on_a_cluster() {
    let nodes = crate::topology::cluster(3);
    let snippet =
        super::manual::blocks("docs/clients.md", "js").remove(0).replace("6379", &nodes[0].port.to_string());
    let mut node = Command::new("node");
    node.args(["--input-type=module", "--eval", &snippet])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients"));
    let printed = String::from_utf8(node.output().unwrap().stdout).unwrap();
    assert!(printed.starts_with('[') && snippet.contains(&format!(" {printed}")), "{printed}");
}
