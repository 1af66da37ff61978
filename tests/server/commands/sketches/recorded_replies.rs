//! Replays RedisBloom 8.8.0's recorded replies, byte for byte. `faults.rs` has the rows marked as faults.

use crate::commands::recording::replay;
use crate::prelude::*;

/// Each module counts its memory in its own way. Servers before 7.2 print more digits of a double.
fn comparable(reply: &str) -> Vec<String> {
    let reply = reply.split("+Memory usage").next().unwrap();
    let line = |line: &str| match line.trim_start_matches(',').parse::<f64>() {
        Ok(number) if !at_least(7, 2) => format!("{number:?}"),
        _ if !at_least(7, 2) && line.starts_with('$') && line != "$-1" => "$".into(),
        _ => line.into(),
    };
    reply.split("\r\n").map(line).collect()
}

#[test]
fn replies_are_redisblooms_in_both_protocols() {
    for family in ["count-min", "top-k", "t-digest"] {
        replay(
            &format!("redisbloom/{family}/replies.jsonl"),
            |row| match row.command[..] {
                // A list without sizes is sized from `k`, unless the format is RedisBloom's.
                ["TOPK.INFO", "d"] => !row.native,
                // RedisBloom takes a negative increment from 8.12 on.
                ["CMS.INCRBY", "a", "x", "1", "y", "-1"] => false,
                _ => !row.fault,
            },
            |row, reply| assert_eq!(comparable(reply), comparable(row.recorded), "{row:?}"),
        );
    }
}
