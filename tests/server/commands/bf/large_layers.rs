//! RedisBloom's format saves a layer as one string, and Redis 6.2 cannot load one of 4 GiB. That limit is
//! checked before `maxmemory`, so a layer that passes it here is refused for its memory, and takes none.

use crate::prelude::*;

/// A capacity whose first layer takes 4.4 GB at an error rate of 0.01.
const TOO_MANY: u64 = 3_200_000_000;

const LITTLE_MEMORY: &str = "maxmemory 64mb";

#[track_caller]
fn assert_lacks_only_memory(reply: &Value) {
    assert_contains(error_text(reply).expect("the layer was allocated"), "not enough memory");
}

#[track_caller]
fn assert_refused_only_by_redis_6(reply: &Value) {
    if at_least(7, 0) {
        assert_lacks_only_memory(reply);
    } else {
        assert_contains(error_text(reply).expect("the layer was accepted"), "Redis 6.2");
    }
}

#[test]
fn redis_6_refuses_to_reserve_a_layer_that_it_could_not_load() {
    let (_server, mut client) = start_with(LITTLE_MEMORY, FORMATS[1]);
    assert_refused_only_by_redis_6(&client.reply("BF.RESERVE f 0.01", TOO_MANY));
    assert_lacks_only_memory(&client.reply("BF.RESERVE just-under 0.01", 3_100_000_000u64));
    assert_lacks_only_memory(&start_with(LITTLE_MEMORY, "").1.reply("BF.RESERVE native 0.01", TOO_MANY));
}

#[test]
fn redis_6_refuses_the_header_of_a_layer_that_it_could_not_load() {
    let (_server, mut client) = start_with(LITTLE_MEMORY, FORMATS[1]);
    client.run(&format!("BF.RESERVE small 0.01 {}", TOO_MANY / 1000));
    let (_, mut header): (u64, Vec<u8>) = client.get("BF.SCANDUMP small 0");
    // The layer's bytes, bits and capacity.
    for at in [20, 28, 64] {
        let field = header[at..].first_chunk_mut().unwrap();
        *field = (u64::from_le_bytes(*field) * 1000).to_le_bytes();
    }
    assert_refused_only_by_redis_6(&client.reply("BF.LOADCHUNK f 1", header));
}

#[test]
fn redis_6_refuses_to_grow_a_layer_that_it_could_not_load() {
    let (_server, mut client) = start_with(LITTLE_MEMORY, FORMATS[1]);
    client.run("BF.RESERVE f 0.01 100000 EXPANSION 32768");
    let members = items("x", 0..100_500);
    client.add("f", &members[..100_000]);
    let Value::Array(replies) = client.reply("BF.MADD f", &members[100_000..]) else {
        panic!("not an array")
    };
    assert_refused_only_by_redis_6(replies.last().unwrap());
    assert_eq!(client.present("f", &members[..100_000]), 100_000);
}
