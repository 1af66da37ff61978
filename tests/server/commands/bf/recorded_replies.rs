//! Replays RedisBloom 8.8.0's recorded replies, byte for byte.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use crate::prelude::*;

/// The recorded reply with the differences that docs/migrating.md lists.
fn expected(command: &[&str], recorded: &str, native: bool) -> String {
    let replace = |pairs: &[(&str, &str)]| {
        pairs.iter().fold(recorded.to_owned(), |text, (old, new)| text.replace(old, new))
    };
    match command {
        ["BF.EXISTS" | "BF.MEXISTS", "text", ..] => {
            "-WRONGTYPE Operation against a key holding the wrong kind of value\r\n".into()
        }
        ["BF.INFO", ..] if native => replace(&[(":240\r", ":304\r"), (":104\r", ":176\r")]),
        ["BF.INFO", ..] => replace(&[(":240\r", ":288\r"), (":104\r", ":152\r")]),
        ["BF.DEBUG", "auto"] if native => {
            let layer = "bytes:192 bits:1536 hashes:7 hashwidth:128 capacity:100 size:4 ratio:0.00666667";
            format!("*2\r\n$6\r\nsize:4\r\n${}\r\n{layer}\r\n", layer.len())
        }
        _ => replace(&[("1073741824", "1099511627776")]),
    }
}

fn exchange(link: &mut BufReader<UnixStream>, command: &[&str]) -> String {
    link.get_mut().write_all(&redis::Cmd::new().arg(command).get_packed_command()).unwrap();
    link.get_mut().write_all(b"ECHO end\r\n").unwrap();
    let mut reply = String::new();
    while !reply.ends_with("$3\r\nend\r\n") {
        assert!(link.read_line(&mut reply).unwrap() > 0, "the server hung up");
    }
    reply.strip_suffix("$3\r\nend\r\n").unwrap().into()
}

#[test]
fn replies_are_redisblooms_in_both_protocols_and_both_formats() {
    let recording = std::fs::read_to_string(fixture("redisbloom/replies.jsonl")).unwrap();
    // Redis 6.2 gives modules no booleans or maps, so only RESP2 can match there.
    for protocol in if at_least(7, 0) { 2..=3 } else { 2..=2 } {
        for format in FORMATS {
            let server = Server::new("", format).started();
            let mut link = BufReader::new(UnixStream::connect(server.path("socket")).unwrap());
            exchange(&mut link, &["HELLO", &protocol.to_string()]);
            for line in recording.lines() {
                let case: serde_json::Value = serde_json::from_str(line).unwrap();
                let command: Vec<_> =
                    case["command"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
                let recorded = case[format!("resp{protocol}")].as_str().unwrap();
                let expected = expected(&command, recorded, format == FORMATS[0]);
                assert_eq!(exchange(&mut link, &command), expected, "{command:?}, RESP{protocol}, {format}");
            }
        }
    }
}
