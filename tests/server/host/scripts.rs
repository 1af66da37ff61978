//! Filters that a replica or a restart creates anew from a command that lacks their parameters.
//! Redis 6.2 can replicate a script as its text, and RedisBloom wrote such commands to its AOF.

use crate::host::aof::command;
use crate::prelude::*;
use crate::topology::{assert_same, catch_up, follow, node};

const SCRIPTS_AS_TEXT: &str = "lua-replicate-commands no\nappendonly yes";
const OTHER_SETTINGS: &str = "INITIAL_SIZE 3000 ERROR_RATE 0.0001";
const CREATING: [&str; 2] =
    ["return redis.call('BF.ADD', KEYS[1], 'first')", "return redis.call('BF.RESERVE', KEYS[1], 0.01, 100)"];

/// Adds each item with a call of its own. Some are false positives, which change nothing here but
/// would not be false positives in a filter with another seed or size.
fn add_singly(client: &mut Client, key: &str) -> Vec<String> {
    let (members, mut pipeline) = (items("x", 0..20_000), redis::pipe());
    for item in &members {
        pipeline.cmd("BF.ADD").arg(key).arg(item);
    }
    pipeline.exec(&mut client.connection).unwrap();
    members
}

#[test]
fn a_filter_that_a_script_created_has_the_same_bits_on_a_replica_and_after_a_restart() {
    if at_least(7, 0) {
        return;
    }
    for format in FORMATS {
        for script in CREATING {
            let (mut primary, replica) = (node(SCRIPTS_AS_TEXT, format), node("", format));
            follow(&replica, &primary);
            let mut client = primary.client();
            client.with::<()>("EVAL", (script, 1, "f"));
            let members = add_singly(&mut client, "f");
            assert_same(&replica, &primary);
            let digest = client.digest();
            let mut client = primary.restart();
            assert_eq!((client.present("f", &members), client.digest()), (members.len(), digest));
        }
    }
}

#[test]
fn a_filter_that_a_script_created_loses_nothing_under_other_settings() {
    if at_least(7, 0) {
        return;
    }
    for format in FORMATS {
        for script in CREATING {
            let other = format!("{format} {OTHER_SETTINGS}");
            let (mut primary, replica) = (node(SCRIPTS_AS_TEXT, format), node("", &other));
            follow(&replica, &primary);
            let mut client = primary.client();
            client.with::<()>("EVAL", (script, 1, "f"));
            let members = add_singly(&mut client, "f");
            catch_up(&replica, &primary);
            assert_eq!(replica.client().present("f", &members), members.len(), "{format}: {script}");
            primary.load_arguments = other;
            assert_eq!(primary.restart().present("f", &members), members.len(), "{format}: {script}");
        }
    }
}

#[test]
fn an_error_that_a_script_caught_does_not_stop_its_replay() {
    if at_least(7, 0) {
        return;
    }
    let (mut primary, replica) = (node(SCRIPTS_AS_TEXT, ""), node("", ""));
    follow(&replica, &primary);
    let mut client = primary.client();
    let script =
        "redis.pcall('BF.RESERVE', KEYS[1], 0.001, 100) return redis.call('BF.ADD', KEYS[1], ARGV[1])";
    for item in ["a", "b"] {
        client.with::<()>("EVAL", (script, 1, "f", item));
    }
    catch_up(&replica, &primary);
    let digest = client.digest();
    assert_eq!(replica.client().digest(), digest);
    assert_eq!(primary.restart().digest(), digest);
}

/// The script would run again at another time, and put the items in another generation.
#[test]
fn a_script_that_is_replicated_as_text_cannot_write_to_a_window() {
    if at_least(7, 0) {
        return;
    }
    let (_server, mut client) = start_with(SCRIPTS_AS_TEXT, "");
    client.run("BF.INSERT w SEED 1 WINDOW 9999 ITEMS a");
    let digest = client.digest();
    for line in [
        "BF.ADD w b",
        "BF.MADD w b c",
        "BF.BULKADD w LINES b",
        "BF.INSERT new WINDOW 9999 ITEMS b",
        "BF.RESERVE new 0.01 100 WINDOW 9999",
        "BF.MERGE new w",
    ] {
        let words: Vec<_> = line.split(' ').collect();
        let error = client.error_with("EVAL", ("return redis.call(unpack(ARGV))", 0, words));
        assert_contains(error, "lua-replicate-commands");
    }
    assert_eq!(client.digest(), digest);
    client.run("CONFIG SET lua-replicate-commands yes");
    assert!(client.with::<bool>("EVAL", ("return redis.call('BF.ADD', 'w', 'b')", 0)));
}

#[test]
fn a_filter_that_a_plain_add_in_the_aof_created_loses_nothing_under_other_settings() {
    for format in FORMATS {
        let mut server = Server::new(PLAIN_AOF, format).with_aof(&[command("BF.ADD f", "first")]).started();
        let members = add_singly(&mut server.client(), "f");
        server.load_arguments = format!("{format} {OTHER_SETTINGS}");
        let mut client = server.restart();
        assert_eq!(
            (client.present("f", &members), client.get("BF.EXISTS f first")),
            (members.len(), true),
            "{format}"
        );
    }
}
