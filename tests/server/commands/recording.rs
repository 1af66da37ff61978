//! Reads and replays the recordings in tests/fixtures/redisbloom.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use base64::prelude::*;
use serde_json::Value as Json;

use crate::prelude::*;

/// One recorded call, as it is replayed. Its texts have one character for each byte.
#[derive(Debug)]
pub struct Row<'a> {
    pub command: Vec<&'a str>,
    pub recorded: &'a str,
    /// Whether the reply shows a fault of RedisBloom's.
    pub fault: bool,
    /// Whether the server creates native filters.
    pub native: bool,
}

fn exchange(link: &mut BufReader<UnixStream>, command: &[&str]) -> String {
    let words: Vec<Vec<u8>> =
        command.iter().map(|word| word.chars().map(|byte| byte.try_into().unwrap()).collect()).collect();
    link.get_mut().write_all(&redis::Cmd::new().arg(words).get_packed_command()).unwrap();
    link.get_mut().write_all(b"ECHO end\r\n").unwrap();
    let (mut reply, end) = (Vec::new(), b"$3\r\nend\r\n");
    while !reply.ends_with(end) {
        assert!(link.read_until(b'\n', &mut reply).unwrap() > 0, "the server hung up");
    }
    reply.strip_suffix(end).unwrap().iter().copied().map(char::from).collect()
}

/// Sends each row that `wanted` accepts, in both protocols and both formats, and gives `check` the reply.
pub fn replay(file: &str, wanted: impl Fn(&Row) -> bool, check: impl Fn(&Row, &str)) {
    let recording = std::fs::read_to_string(fixture(file)).unwrap();
    // Redis 6.2 gives modules no booleans or maps, so only RESP2 can match there.
    for protocol in if at_least(7, 0) { 2..=3 } else { 2..=2 } {
        for format in FORMATS {
            println!("RESP{protocol}, {format}");
            let server = Server::new("", format).started();
            let mut link = BufReader::new(UnixStream::connect(server.path("socket")).unwrap());
            exchange(&mut link, &["HELLO", &protocol.to_string()]);
            for line in recording.lines() {
                let case: Json = serde_json::from_str(line).unwrap();
                let row = Row {
                    command: case["command"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .map(|word| word.as_str().unwrap())
                        .collect(),
                    recorded: case[format!("resp{protocol}")].as_str().unwrap(),
                    fault: case["fault"] == true,
                    native: format == FORMATS[0],
                };
                if wanted(&row) {
                    check(&row, &exchange(&mut link, &row.command));
                }
            }
        }
    }
}

/// The dump of a recorded filter.
pub fn chunks(filter: &Json) -> Dump {
    let chunks: Vec<(u64, String)> = serde_json::from_value(filter["scandump"].clone()).unwrap();
    chunks.into_iter().map(|(cursor, data)| (cursor, BASE64_STANDARD.decode(data).unwrap())).collect()
}
