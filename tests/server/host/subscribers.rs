//! Another module's subscriber runs inside the call that publishes an event, and may delete the key.

use std::process::Command;

use crate::host::aof::let_a_generation_pass;
use crate::host::loading::allow_module_load;
use crate::prelude::*;

/// Builds and loads a module that deletes the key of every `bloom.*` event.
fn load_deleter(server: &Server) {
    let module = server.path("deleter.so");
    let compiler =
        Command::new("cc").args(["-shared", "-fPIC", "-o"]).arg(&module).arg(fixture("deleter.c")).status();
    assert!(compiler.unwrap().success());
    server.client().with::<()>("MODULE LOAD", module.to_str());
}

/// Runs `setup` and then, with the subscriber loaded, calls that each write to a key of their own.
fn assert_each_key_is_deleted(format: &str, setup: &str, calls: &[&str]) {
    let (mut server, mut client) = start_with(&format!("{PLAIN_AOF}\n{}", allow_module_load()), format);
    client.run(setup);
    load_deleter(&server);
    if setup.contains("WINDOW") {
        let_a_generation_pass();
    }
    for line in calls {
        let reply = client.try_reply(line, None::<u8>).and_then(Value::extract_error);
        assert!(reply.is_ok(), "{line}: {reply:?}");
        assert!(!client.with::<bool>("EXISTS", line.split(' ').nth(1)), "{line} left its key");
    }
    // Redis 6.2 logs the subscriber's DEL ahead of whatever the running command replicates.
    if at_least(7, 0) {
        let before = (client.get::<u64>("DBSIZE"), client.digest());
        let mut client = server.restart();
        assert_eq!((client.get("DBSIZE"), client.digest()), before);
    }
}

#[test]
fn a_subscriber_may_delete_a_filter_that_is_created_added_to_or_cleared() {
    let many = items("x", 0..200).join(" ");
    for format in FORMATS {
        let setup = "BF.INSERT added ERROR 1e-9 ITEMS a; BF.RESERVE grown 0.01 10; BF.ADD cleared a";
        let calls = [
            "BF.RESERVE reserved 0.01 100",
            "BF.ADD one x",
            "BF.MADD several x y",
            "BF.BULKADD bulk LINES x",
            &format!("BF.INSERT inserted CAPACITY 10 ITEMS {many}"),
            "BF.ADD added x",
            &format!("BF.MADD grown {many}"),
            "BF.CLEAR cleared",
        ];
        assert_each_key_is_deleted(format, setup, &calls);
    }
}

#[test]
fn a_subscriber_may_delete_a_window_that_moves_on_or_a_union() {
    let setup = "BF.INSERT plain SEED 1 ITEMS a; BF.RESERVE union 0.01 100 SEED 1; \
        BF.INSERT window SEED 1 WINDOW 9999 ITEMS a; BF.RESERVE merged 0.01 100 SEED 1 WINDOW 9999; \
        BF.INSERT moved WINDOW 1 ITEMS a; COPY moved advanced";
    let calls = [
        "BF.ADD moved x",
        "BF.ADVANCE advanced 9000000000000",
        "BF.INSERT created WINDOW 1 ITEMS x",
        "BF.MERGE merged window",
        "BF.MERGE new-window window",
        "BF.MERGE union plain",
        "BF.MERGE new-union plain",
    ];
    assert_each_key_is_deleted(FORMATS[0], setup, &calls);
}
