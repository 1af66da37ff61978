use crate::prelude::*;

fn name(setting: &str) -> String {
    format!("bf{}{setting}", if at_least(8, 0) { '-' } else { '.' })
}

fn created(client: &mut Client) -> (u64, f64, Option<u16>, String) {
    client.run("DEL f; BF.ADD f x");
    (
        client.info("f", "CAPACITY"),
        client.info("f", "ERROR"),
        client.info("f", "EXPANSION"),
        client.info("f", "FORMAT"),
    )
}

#[test]
fn load_arguments_set_what_add_creates() {
    for (arguments, capacity, error, expansion, format) in [
        ("", 100, 0.01, Some(2), "native"),
        ("INITIAL_SIZE 1000000 ERROR_RATE 0.0001", 1_000_000, 0.0001, Some(2), "native"),
        ("initial_size 5 Expansion 0 format REDISBLOOM huge_pages yes", 5, 0.01, None, "redisbloom"),
        ("bf-error-rate 0.1 BF-INITIAL-SIZE 1e3 bf-expansion-factor 4", 1000, 0.1, Some(4), "native"),
    ] {
        assert_eq!(created(&mut start_with("", arguments).1), (capacity, error, expansion, format.into()));
    }
}

#[test]
fn a_bad_load_argument_stops_the_load_and_is_named_in_the_log() {
    for (arguments, line) in [
        ("ERROR_RATE 2", "bad load argument ERROR_RATE \"2\": error rate must be in the range"),
        ("INITIAL_SIZE lots", "bad load argument INITIAL_SIZE \"lots\": bad capacity"),
        ("ERROR_RATE 0.1 INITIAL_SIZE", "the load argument INITIAL_SIZE has no value"),
        (
            "FORMAT \"%s%n\\x00\"",
            "bad load argument FORMAT \"%s%n\\x00\": format must be native or redisbloom",
        ),
        ("CAPACITY 4", "unknown load argument \"CAPACITY\""),
    ] {
        assert_contains(Server::new("", arguments).try_launch().unwrap_err(), line);
    }
}

#[test]
fn settings_work_in_the_file_and_with_config_get_set_and_rewrite() {
    if !at_least(7, 0) {
        return;
    }
    let (mut server, mut client) =
        start_with(&format!("{} 0.001", name("error-rate")), "INITIAL_SIZE 50 ERROR_RATE 0.1");
    assert_eq!(created(&mut client), (50, 0.001, Some(2), "native".into()));
    assert_eq!(client.with::<(String, String)>("CONFIG GET", name("initial-size")).1, "50");
    assert_contains(client.error_with("CONFIG SET", (name("error-rate"), "1")), "must be in the range");
    client.with::<()>(
        "CONFIG SET",
        (name("expansion-factor"), 0, name("format"), "redisbloom", name("initial-size"), 7),
    );
    client.run("CONFIG REWRITE");
    server.stop();
    server.try_launch_as_configured().unwrap();
    assert_eq!(created(&mut server.client()), (7, 0.001, None, "redisbloom".into()));
    assert!(Server::new(&format!("{} 0", name("initial-size")), "").try_launch().is_err());
}
