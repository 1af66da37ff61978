//! RedisBloom's faults, which Bloomline must not have. `generic_commands.rs` has those of replication.

use crate::host::aof::command;
use crate::prelude::*;

#[test]
fn count_min_sketches() {
    let (_server, mut client) = start();
    client.run("CMS.INITBYDIM weights 100 3; CMS.INITBYDIM big 100 3; CMS.INCRBY weights x 7");
    client.reply("CMS.INCRBY big x 9223372036854775807 x 9223372036854775807 x 9", None::<u8>);
    assert_eq!(client.get::<Vec<String>>("CMS.INFO big")[5], i64::MAX.to_string());
    assert_contains(client.error("CMS.MERGE big 2 big weights WEIGHTS 1 -1"), "MERGE overflow");
    assert_contains(client.error("CMS.INCRBY big x +1"), "Cannot parse number");
    client.run("CMS.MERGE big 1 weights");
    assert_eq!(client.get::<[u8; 1]>("CMS.QUERY big x"), [7]);
    for (probability, depth) in [("0.99999999", "1"), ("1e-46", "153"), ("0.2499999999", "2")] {
        client.run(&format!("DEL p; CMS.INITBYPROB p 0.1 {probability}"));
        assert_eq!(client.get::<Vec<String>>("CMS.INFO p")[3], depth);
    }
}

#[test]
fn top_k_lists() {
    let (_server, mut client) = start();
    client.run("TOPK.RESERVE t 3");
    assert_contains(client.error("TOPK.LIST t w"), "WITHCOUNT keyword expected");
    let reply = client.reply("TOPK.INCRBY t a 1 b x c 1", None::<u8>);
    assert_eq!(reply.as_sequence().unwrap().iter().filter_map(error_text).count(), 3);
    assert_eq!(client.get::<[u8; 1]>("TOPK.QUERY t a"), [0]);

    client.with::<()>("TOPK.INCRBY t", ("a\0bc", 2, "", 1));
    client.with::<()>("TOPK.INCRBY t", vec![("heavy", 100_000); 43_000]);
    client.run("DEBUG RELOAD");
    assert_eq!(
        client.get::<Vec<String>>("TOPK.LIST t WITHCOUNT"),
        ["heavy", "4294967295", "a\0bc", "2", "", "1"]
    );
}

#[test]
fn top_k_increments_that_would_take_long_are_refused_whole_but_replayed() {
    let (_server, mut client) = start();
    client.run("TOPK.RESERVE t 10 1 2048 0.9999999");
    let before = client.digest();
    assert_contains(client.error("TOPK.INCRBY t a 100000 b 100000"), "too long");
    assert_eq!(client.digest(), before);
    client.run("TOPK.INCRBY t a 100000 a 100000; TOPK.INCRBY t b 2000");
    assert_contains(client.error("TOPK.INCRBY t b 100000"), "too long");
    assert_contains(client.error_with("TOPK.INCRBY t", vec![("b", 100); 1000]), "too long");

    // Neither a crowded list with the usual decay nor a roomy one with a decay near 1 is slow.
    let pairs: Vec<_> = items("x", 0..2000).into_iter().map(|item| (item, 100_000)).collect();
    for sizes in ["8 7 0.9", "8 7 1", "1000000 4 0.9999999"] {
        client.run(&format!("DEL t; TOPK.RESERVE t 10 {sizes}"));
        client.with::<()>("TOPK.INCRBY t", &pairs);
    }

    let aof = ["TOPK.RESERVE t 1 1 64 0.9999999", "TOPK.INCRBY t a 90000 b 100000 b 100000"];
    let server = Server::new(PLAIN_AOF, "").with_aof(&aof.map(|line| command(line, None::<u8>))).started();
    assert_eq!(server.client().get::<Vec<String>>("TOPK.LIST t"), ["b"]);
}

#[test]
fn t_digests() {
    let (_server, mut client) = start();
    client.run(
        "TDIGEST.CREATE f; TDIGEST.ADD f 42; DEBUG RELOAD; EXPIRE f 9999; TDIGEST.CREATE g COMPRESSION 1000",
    );
    assert_eq!(
        ["QUANTILE f 0.5", "CDF f 42", "RANK f 42"]
            .map(|line| client.get::<(f64,)>(&format!("TDIGEST.{line}")).0),
        [42.0, 0.5, 0.0]
    );
    client.with::<()>("TDIGEST.ADD g", (0..49).collect::<Vec<_>>());
    assert_eq!(client.get::<[f64; 3]>("TDIGEST.BYRANK g 1 2 3"), [1.0, 2.0, 3.0]);
    assert_eq!(client.get::<[i64; 2]>("TDIGEST.REVRANK g 0 1"), [48, 47]);

    assert_contains(client.error("TDIGEST.MERGE f 1 g OVERRIDE junk"), "wrong keyword");
    client.run("TDIGEST.MERGE f 1 g OVERRIDE; TDIGEST.RESET f; TDIGEST.ADD f 1e308 1.5e308");
    assert!(client.get::<i64>("TTL f") > 9000);
    assert_eq!(client.get::<f64>("TDIGEST.TRIMMED_MEAN f 0 1"), 1.25e308);
}

#[test]
fn sizes_past_a_limit_or_the_memory_are_refused() {
    let (_server, mut client) = start_with("maxmemory 20mb", "");
    for (line, cause) in [
        ("CMS.INITBYDIM k 1 2049", "depth must be at most 2048"),
        ("TOPK.RESERVE k 1 1 2049 0.9", "depth must be at most 2048"),
        ("TOPK.RESERVE k 10000001", "k must be at most 10000000"),
        ("TDIGEST.CREATE k COMPRESSION 1000001", "compression must be at most 1000000"),
        ("CMS.INITBYDIM k 10000000 5", "OOM"),
        ("TOPK.RESERVE k 1000000 8 7 0.9", "OOM"),
        ("TDIGEST.CREATE k COMPRESSION 1000000", "OOM"),
    ] {
        assert_contains(client.error(line), cause);
    }
    client.run("CMS.INITBYDIM k 3000000 1");
    client.error("COPY k copy");
    assert_eq!(client.get::<u8>("DBSIZE"), 1);
}
