//! What RedisBloom stored, from the recordings in tests/fixtures/redisbloom.

use std::ops::Range;

use serde_json::{Map, Value as Json, json};

use crate::host::aof::command;
use crate::prelude::*;
use crate::topology::{follow_mock, node};

const RELEASES: [&str; 6] =
    ["count-min/2.0.3", "count-min/8.8.0", "top-k/2.0.3", "top-k/8.8.0", "t-digest/2.4.2", "t-digest/8.8.0"];

fn recorded(release: &str) -> Map<String, Json> {
    serde_json::from_slice(&std::fs::read(fixture(&format!("redisbloom/{release}/values.json"))).unwrap())
        .unwrap()
}

fn observation(value: &Json, number: u64) -> f64 {
    (7919 * number % value["modulus"].as_u64().unwrap()).pow(2) as f64 / 1024.0 - 50.0
}

/// The command that makes these writes, as in the recording.
fn write(key: &str, value: &Json, numbers: Range<u64>) -> Option<String> {
    let family = value["family"].as_str().unwrap();
    let words = numbers.clone().map(|n| match family {
        "TDIGEST" => observation(value, n).to_string(),
        _ => format!("{key}:{} {}", if n % 2 == 1 { n } else { 5000 / (1 + 7919 * n % 5000) }, 1 + n % 3),
    });
    let verb = if family == "TDIGEST" { "ADD" } else { "INCRBY" };
    (!numbers.is_empty()).then(|| format!("{family}.{verb} {key} {}", words.collect::<Vec<_>>().join(" ")))
}

/// A reply or a recorded answer, with all numbers as doubles.
fn plain(value: &Json) -> Json {
    match value {
        Json::Array(values) => values.iter().map(plain).collect(),
        Json::String(text) => {
            text.parse::<f64>().map_or(value.clone(), |number| json!(format!("{number:e}")))
        }
        _ => plain(&json!(value.to_string())),
    }
}

fn as_json(reply: &Value) -> Json {
    reply.as_sequence().map_or_else(
        || json!(redis::from_redis_value_ref::<String>(reply).unwrap()),
        |all| all.iter().map(as_json).collect(),
    )
}

/// `counts_nodes` is false once a digest has had writes, since RedisBloom's reads and saves compress it.
fn assert_answers(client: &mut Client, key: &str, value: &Json, answers: &Json, counts_nodes: bool) {
    let family = value["family"].as_str().unwrap();
    for (name, expected) in answers.as_object().unwrap() {
        let mut ask = |words: &str| {
            plain(&as_json(&client.reply(&format!("{family}.{name} {key} {words}"), None::<u8>)))
        };
        let found = match (&name[..], family) {
            ("info", _) => {
                let fields = ask("");
                for [field, found] in fields.as_array().unwrap().as_chunks().0 {
                    let field = field.as_str().unwrap();
                    if field != "Memory usage" && (counts_nodes || !field.contains(' ')) {
                        assert_eq!(*found, plain(&expected[field]), "{field} of {key}");
                    }
                }
                continue;
            }
            ("list", _) => ask("WITHCOUNT"),
            ("query" | "count", _) => ask(&items(key, 0..if family == "CMS" { 200 } else { 100 }).join(" ")),
            ("quantile", _) => ask("0 0.001 0.01 0.25 0.5 0.75 0.99 0.999 1 0.3"),
            ("cdf" | "rank" | "revrank", _) => {
                let near = (1..=8).map(|n| observation(value, n)).map(|it| format!("{it} {} ", it + 0.3));
                ask(&(near.collect::<String>() + "-1e9 1e9"))
            }
            ("byrank" | "byrevrank", _) => ask("0 1 2 7 100 1000 1000000"),
            ("trimmed_mean", _) => ["0 1", "0.1 0.9", "0.45 0.5"].into_iter().map(ask).collect(),
            _ => ask(""),
        };
        // RedisBloom has no answer for an end node of weight 2.
        // Its ranks pass through a division, which changes the last digit.
        let rounded = |all: &Json| {
            Vec::from_iter(
                all.as_array()
                    .unwrap()
                    .iter()
                    .map(|it| format!("{:.12e}", it.as_str().unwrap().parse::<f64>().unwrap())),
            )
        };
        if name.starts_with("by") && rounded(&found) == rounded(&plain(expected)) {
            continue;
        }
        let faulty = key == "repeats" && expected.to_string().contains("nan");
        assert!(faulty || found == plain(expected), "{name} of {key}: {found} is not {}", plain(expected));
    }
}

#[test]
fn its_files_load_with_its_answers_and_go_on_as_they_would_there() {
    for release in RELEASES.into_iter().filter(|release| !release.ends_with("8.8.0") || at_least(8, 8)) {
        for (file, config) in [("dump.rdb", ""), ("appendonly.aof", PLAIN_AOF)] {
            println!("{release}/{file}");
            let server = Server::new(config, "")
                .with_file(file, fixture("redisbloom").join(release).join(file))
                .started();
            let (mut client, values) = (server.client(), recorded(release));
            assert_eq!(client.get::<usize>("DBSIZE"), values.len());
            for (key, value) in values.iter().filter(|(_, value)| value["fault"] != true) {
                assert_answers(&mut client, key, value, &value["answers"], true);
                let written = value["written"].as_u64().unwrap();
                client.reply(&write(key, value, written..written + 3000).unwrap(), None::<u8>);
                // The order among equal values is our own.
                if value["after"].is_object() && key != "repeats" {
                    assert_answers(&mut client, key, value, &value["after"], false);
                }
            }
            if values.contains_key("one") {
                assert_eq!(client.get::<[f64; 1]>("TDIGEST.QUANTILE one 0.5"), [-50.0]);
                assert_eq!(client.get::<[f64; 2]>("TDIGEST.CDF scarred -inf inf"), [0.0, 1.0]);
            }
            if values.contains_key("odd") {
                assert_eq!(client.get::<[u8; 1]>("TOPK.QUERY odd missing"), [0]);
                assert_eq!(client.with::<[u8; 1]>("TOPK.QUERY odd", ""), [1]);
            }
        }
    }
}

#[test]
fn a_replica_takes_a_redisbloom_primarys_commands_even_those_that_a_client_is_refused() {
    let (empty, mut client) = start();
    client.run("SAVE");
    let mut lines: Vec<String> = "TOPK.RESERVE t 3; TOPK.INCRBY t a 5 b x c 1; TDIGEST.CREATE d; TDIGEST.ADD d 0x.8 0x1p1; \
        TDIGEST.MERGE m 1 d OVERRIDE junk; CMS.INITBYDIM c 9 2; CMS.INITBYDIM deep 1 3000; CMS.INCRBY c x 5000000000; \
        CMS.MERGE c 2 c c WEIGHTS 1 -1"
        .split(';')
        .map(String::from)
        .collect();
    let releases = ["count-min/8.8.0", "top-k/8.8.0", "t-digest/8.8.0"].map(recorded);
    let values = || {
        releases.iter().flatten().filter(|(key, value)| {
            ["plain", "certain", "fine"].contains(&&key[..]) && value["after"].is_object()
        })
    };
    for (key, value) in values() {
        let (verb, sizes) = value["create"].as_str().unwrap().split_once(' ').unwrap();
        lines.push(format!("{}.{verb} {key} {sizes}", value["family"].as_str().unwrap()));
        lines.extend(write(key, value, 0..value["written"].as_u64().unwrap()));
    }
    let stream: Vec<u8> =
        lines.iter().flat_map(|line| command(line, None::<u8>).get_packed_command()).collect();
    let replica = node("", "");
    let mut client = follow_mock(&replica, &std::fs::read(empty.path("dump.rdb")).unwrap(), &stream);
    assert_eq!(
        values()
            .map(|(key, value)| assert_answers(&mut client, key, value, &value["answers"], false))
            .count(),
        3
    );
    assert_eq!(client.get::<Vec<String>>("TOPK.INFO t")[..6], ["k", "3", "width", "8", "depth", "7"]);
    assert_eq!(client.get::<Vec<String>>("TOPK.LIST t WITHCOUNT"), ["a", "5"]);
    assert_eq!(client.get::<f64>("TDIGEST.MAX m"), 2.0);
}

/// RedisBloom 8.8.0 wrote the file. `u` and `v` were saved and loaded with one value each, and then merged.
#[test]
fn t_digests_that_its_faults_have_marked_still_load() {
    if !at_least(8, 8) {
        return;
    }
    let server =
        Server::new("", "").with_file("dump.rdb", fixture("redisbloom/t-digest/marked.rdb")).started();
    let ends = |key| server.client().get::<Vec<String>>(&format!("TDIGEST.QUANTILE {key} 0 1")).join(" ");
    assert_eq!(["u", "one-lost", "two-lost"].map(ends), ["42 42", "nan nan", "nan nan"]);
    assert_eq!(server.client().get::<[f64; 1]>("TDIGEST.QUANTILE rolled-up 0.5"), [149.5]);
    assert_eq!(["huge", "both-signs"].map(ends), ["0 1.7e+308", "-1e+308 1e+308"]);
}
