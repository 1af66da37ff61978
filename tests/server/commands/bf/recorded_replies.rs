//! Replays RedisBloom 8.8.0's recorded replies, byte for byte.

use crate::commands::recording::replay;

/// The recorded reply with the differences that docs/migrating.md lists.
fn expected(command: &[&str], recorded: &str, native: bool) -> String {
    let replace = |pairs: &[(&str, &str)]| {
        pairs.iter().fold(recorded.to_owned(), |text, (old, new)| text.replace(old, new))
    };
    match command {
        ["BF.EXISTS" | "BF.MEXISTS", "text", ..] => {
            "-WRONGTYPE Operation against a key holding the wrong kind of value\r\n".into()
        }
        ["BF.INFO", ..] if native => replace(&[(":240\r", ":248\r"), (":104\r", ":120\r")]),
        ["BF.INFO", ..] => replace(&[(":240\r", ":336\r"), (":104\r", ":200\r")]),
        ["BF.DEBUG", "auto"] if native => {
            let layer = "bytes:192 bits:1536 hashes:7 hashwidth:128 capacity:100 size:4 ratio:0.00666667";
            format!("*2\r\n$6\r\nsize:4\r\n${}\r\n{layer}\r\n", layer.len())
        }
        _ => replace(&[("1073741824", "1099511627776")]),
    }
}

#[test]
fn replies_are_redisblooms_in_both_protocols_and_both_formats() {
    replay(
        "redisbloom/replies.jsonl",
        |_| true,
        |row, reply| assert_eq!(reply, expected(&row.command, row.recorded, row.native), "{row:?}"),
    );
}
