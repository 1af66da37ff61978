//! Installing the module, and loading it once or twice.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::prelude::*;
use crate::support::server::module;

/// The setting that lets a test send MODULE LOAD.
pub fn allow_module_load() -> &'static str {
    if at_least(7, 0) { "enable-module-command local" } else { "" }
}

#[track_caller]
fn assert_names_the_second_load(log: &str) {
    assert_contains(log, "Bloomline is already loaded");
    assert!(!log.contains("RedisBloom"), "{log}");
}

#[test]
fn a_second_loadmodule_line_is_named_as_the_cause() {
    for copy in [false, true] {
        let mut server = Server::new("", "").with_file("copy.so", module());
        server.config = format!("loadmodule {:?}", if copy { server.path("copy.so") } else { module() });
        assert_names_the_second_load(&server.try_launch().unwrap_err());
    }
}

#[test]
fn a_second_module_load_is_named_as_the_cause_and_leaves_the_first_working() {
    for copy in [false, true] {
        let server =
            Server::new(allow_module_load(), "INITIAL_SIZE 500").with_file("copy.so", module()).started();
        let (mut client, path) = (server.client(), if copy { server.path("copy.so") } else { module() });
        client.run("BF.ADD before x");
        client.error_with("MODULE LOAD", (path.to_str(), "INITIAL_SIZE", 7));
        assert_names_the_second_load(&server.log());
        client.run("BF.ADD after x");
        assert_eq!((client.get("BF.EXISTS before x"), client.info("after", "CAPACITY")), (true, 500));
    }
}

/// CONFIG REWRITE copies the `loadmodule` line of an included file into redis.conf, and the next
/// start then loads the module twice.
#[test]
fn the_install_needs_no_include_and_its_loadmodule_line_survives_config_rewrite() {
    let (mut server, mut client) = start_with("", "INITIAL_SIZE 500");
    for key in ["first", "second"] {
        client.run("CONFIG REWRITE");
        server.stop();
        server.try_launch_as_configured().unwrap();
        client = server.client();
        client.run(&format!("BF.ADD {key} x"));
        assert_eq!(client.info::<u64>(key, "CAPACITY"), 500);
    }

    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let arguments = ["--dry-run", "--old-file=target/release/libbloomline.so", "install"];
    let steps = Command::new("make").args(arguments).current_dir(root).output().unwrap().stdout;
    let steps = String::from_utf8(steps).unwrap();
    assert_contains(&steps, "libbloomline.so");
    assert!(!steps.contains("bloomline.conf"), "{steps}");

    for path in crate::system::manual::pages().into_iter().chain([root.join("scripts/package.sh")]) {
        assert!(!fs::read_to_string(&path).unwrap().contains("include /"), "{path:?} shows an include line");
    }
}
