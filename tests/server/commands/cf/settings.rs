use super::prelude::*;

/// Each setting with its load argument, a value that is not the default, and one that is out of range.
const SETTINGS: [(&str, &str, &str, &str); 6] = [
    ("cf-error-rate", "CF_ERROR_RATE", "0.001", "2"),
    ("cf-initial-size", "CF_INITIAL_SIZE", "5000", "0"),
    ("cf-bucket-size", "CF_BUCKET_SIZE", "4", "256"),
    ("cf-max-iterations", "CF_MAX_ITERATIONS", "9", "0"),
    ("cf-expansion-factor", "CF_EXPANSION_FACTOR", "2", "32769"),
    ("cf-max-expansions", "CF_MAX_EXPANSIONS", "7", "0"),
];
const CHANGED: [f64; 5] = [0.001, 5000.0, 4.0, 9.0, 2.0];

fn name(setting: &str) -> String {
    format!("{}{setting}", if at_least(8, 0) { "" } else { "bf." })
}

fn created(client: &mut Client) -> [f64; 5] {
    client.run("DEL f; CF.ADD f x");
    ["ERROR", "CAPACITY", "BUCKETSIZE", "MAXITERATIONS", "EXPANSION"]
        .map(|selector| client.info("f", selector))
}

#[test]
fn load_arguments_set_what_add_creates() {
    let (_server, mut client) = start_with("", "ERROR_RATE 0.2 INITIAL_SIZE 5 EXPANSION 8");
    assert_eq!(created(&mut client), [2.0 / 255.0, 1024.0, 2.0, 20.0, 1.0]);
    for arguments in [
        SETTINGS.map(|(setting, _, value, _)| format!("{setting} {value}")),
        SETTINGS.map(|(_, argument, value, _)| format!("{argument} {value}")),
    ] {
        let (_server, mut client) = start_with("", &arguments.join(" "));
        assert_eq!(created(&mut client), CHANGED);
    }
}

#[test]
fn a_bad_load_argument_stops_the_load_and_is_named_in_the_log() {
    for (_, argument, _, bad) in SETTINGS {
        let log = Server::new("", &format!("{argument} {bad}")).try_launch().unwrap_err();
        assert_contains(log, format!("bad load argument {argument} \"{bad}\""));
    }
}

#[test]
fn settings_work_with_config_get_set_and_rewrite() {
    if !at_least(7, 0) {
        return;
    }
    let (mut server, mut client) = start();
    for (setting, _, value, bad) in SETTINGS {
        client.error_with("CONFIG SET", (name(setting), bad));
        client.with::<()>("CONFIG SET", (name(setting), value));
    }
    assert_eq!(created(&mut client), CHANGED);
    client.run("CONFIG REWRITE");
    server.stop();
    server.try_launch_as_configured().unwrap();
    let mut client = server.client();
    assert_eq!(created(&mut client), CHANGED);
    for (setting, _, value, _) in SETTINGS {
        assert_eq!(client.with::<(String, String)>("CONFIG GET", name(setting)).1, value);
    }
}
