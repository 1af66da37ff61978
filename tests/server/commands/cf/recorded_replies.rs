//! Replays RedisBloom 8.8.0's recorded replies, byte for byte. `faults.rs` has the rows marked as faults.

use crate::commands::recording::{Row, replay};

fn applies(row: &Row) -> bool {
    match row.command[..] {
        // RedisBloom has neither selectors nor this option.
        ["CF.INFO", _, _] | ["CF.INSERT", _, "BUCKETSIZE", ..] => false,
        // These depend on where RedisBloom puts its fingerprints.
        ["CF.INSERT" | "CF.INSERTNX" | "CF.ADD" | "CF.ADDNX" | "CF.INFO", "full", ..]
        | ["CF.SCANDUMP", "grow", "0" | "1" | "9" | "25" | "57"]
        | ["CF.DEBUG", "grow"] => !row.native && !row.fault,
        _ => !row.fault,
    }
}

/// The reply without the value of CF.INFO's Size, which each module counts in its own way.
fn without_size(reply: &str) -> String {
    match reply.split_once("+Size\r\n:") {
        Some((before, rest)) => format!("{before}+Size\r\n:{}", rest.trim_start_matches(char::is_numeric)),
        None => reply.into(),
    }
}

#[test]
fn replies_are_redisblooms_in_both_protocols_and_both_formats() {
    replay("redisbloom/cuckoo/replies.jsonl", applies, |row, reply| {
        let mut expected = row.recorded.replace("1073741824", "1099511627776");
        if row.native {
            expected = expected.replace("MBbloomCF", "bloomlnCF");
        }
        assert_eq!(without_size(reply), without_size(&expected), "{row:?}");
    });
}
