//! What each call writes to the AOF.

use std::fs;
use std::time::Duration;

use redis::ToRedisArgs;

use crate::prelude::*;

/// The words of `line`, then `more`.
pub fn command(line: &str, more: impl ToRedisArgs) -> redis::Cmd {
    let mut command = redis::Cmd::new();
    command.arg(line.split_whitespace().collect::<Vec<_>>()).arg(more);
    command
}

/// Sleeps until a filter with `WINDOW 1` is due to open its next generation.
pub fn let_a_generation_pass() {
    std::thread::sleep(Duration::from_millis(300));
}

/// The commands in an AOF that was never rewritten, in upper case and without SELECT.
fn logged(server: &Server) -> Vec<String> {
    let name = if at_least(7, 0) { "appendonlydir/appendonly.aof.1.incr.aof" } else { "appendonly.aof" };
    let bytes = fs::read(server.path(name)).unwrap();
    let (mut parser, mut input) = (redis::Parser::new(), &bytes[..]);
    std::iter::from_fn(|| parser.parse_value(&mut input).ok())
        .map(|value| redis::from_redis_value::<Vec<Vec<u8>>>(value).unwrap().join(&b' '))
        .map(|line| String::from_utf8_lossy(&line).to_uppercase())
        .filter(|line| !line.starts_with("SELECT"))
        // Redis 6.2 wraps whatever a module replicates.
        .filter(|line| at_least(7, 0) || !["MULTI", "EXEC"].contains(&line.as_str()))
        .collect()
}

/// Runs a call, and returns the one command that it wrote to the AOF.
#[track_caller]
pub fn written_by(server: &Server, line: &str) -> String {
    let (before, mut client) = (logged(server).len(), server.client());
    client.run(line);
    let mut written = logged(server).split_off(before);
    assert!(written.len() == 1 && !written[0].starts_with("BF.APPLY"), "{line} wrote {written:?}");
    written.remove(0)
}

pub fn start_logging(load_arguments: &str) -> (Server, Client) {
    start_with(&format!("{PLAIN_AOF}\nappendfsync always"), load_arguments)
}

/// Runs each group of calls as another user than the default one, which is off, and restarts.
pub fn assert_survives_without_the_default_user(format: &str, groups: &[&str]) {
    let mut server = Server::new("appendonly yes\nuser default off\nuser app on >secret ~* +@all", format);
    server.login = Some(("app", "secret"));
    server.launch();
    let mut client = server.client();
    for (index, group) in groups.iter().enumerate() {
        if index > 0 {
            let_a_generation_pass();
        }
        client.run(group);
    }
    let before = (client.get::<u64>("DBSIZE"), client.digest());
    let mut client = server.restart();
    assert_eq!((client.get("DBSIZE"), client.digest()), before, "{format}");
}

#[test]
fn a_creating_add_is_one_command_that_spells_out_every_parameter() {
    for format in FORMATS {
        let (server, mut client) = start_logging(&format!("{format} INITIAL_SIZE 700 EXPANSION 3"));
        for (key, line, name) in [
            ("a", "BF.ADD a x", "BF.INSERT A "),
            ("b", "BF.MADD b y x", "BF.INSERT B "),
            ("c", "BF.INSERT c ERROR 0.001 ITEMS x", "BF.INSERT C "),
            ("d", "BF.BULKADD d LINES x", "BF.BULKADD D "),
        ] {
            let written = written_by(&server, line);
            assert!(written.starts_with(name) && written.ends_with(" X"), "{written}");
            for parameter in [" CAPACITY 700 ", " ERROR ", " EXPANSION 3 "] {
                assert_contains(&written, parameter);
            }
            match client.info::<Option<u64>>(key, "SEED") {
                Some(seed) => assert_contains(&written, format!(" SEED {seed} ")),
                None => assert!(!written.contains("SEED"), "{written}"),
            }
        }
        assert_contains(written_by(&server, "BF.INSERT e NONSCALING ITEMS x"), " NONSCALING ");
    }
}

#[test]
fn an_add_that_creates_a_window_or_moves_it_on_is_one_command() {
    let (server, _) = start_logging("");
    written_by(&server, "BF.INSERT w ERROR 1e-9 WINDOW 1 ITEMS a");
    for line in ["BF.ADD w b", "BF.BULKADD w LINES c"] {
        let_a_generation_pass();
        written_by(&server, line);
    }
}

#[test]
fn a_merge_of_windows_is_one_command() {
    let (server, mut client) = start_logging("");
    client.run("BF.RESERVE a 0.01 1000 SEED 1 WINDOW 1; COPY a b");
    for item in ["into-a-new-key", "into-an-existing-key"] {
        let_a_generation_pass();
        client.run(&format!("BF.ADD a {item}"));
        let written = written_by(&server, "BF.MERGE union a b");
        let words: Vec<_> = written.split(' ').collect();
        assert!(
            matches!(words[..], ["BF.MERGEAT", time, "UNION", "A", "B"] if time.parse::<u64>().is_ok()),
            "{written}"
        );
    }
}

#[test]
fn adds_survive_a_restart_with_the_default_user_off() {
    for format in FORMATS {
        let adds = "BF.ADD a x; BF.MADD b x y; BF.INSERT c CAPACITY 9 ITEMS x; BF.BULKADD d LINES x; BF.RESERVE e 0.1 9";
        assert_survives_without_the_default_user(format, &[adds]);
    }
    let moves = ["BF.INSERT w WINDOW 1 ITEMS a", "BF.ADD w b", "BF.BULKADD w LINES c"];
    assert_survives_without_the_default_user(FORMATS[0], &moves);
}

#[test]
fn merges_of_windows_survive_a_restart_with_the_default_user_off() {
    let setup = "BF.INSERT w SEED 1 WINDOW 1 ITEMS a; COPY w existing";
    for merge in ["BF.ADD w b; BF.MERGE new w", "BF.ADD w b; BF.MERGE existing w"] {
        assert_survives_without_the_default_user(FORMATS[0], &[setup, merge]);
    }
}
