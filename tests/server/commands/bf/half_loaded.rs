use crate::prelude::*;
use crate::topology::{assert_same, follow, node};

/// Checks that the key `f` is half-loaded, up to `cursor`.
pub fn assert_refuses(client: &mut Client, cursor: u64) {
    let family = client.family;
    let common = "EXISTS f x; MEXISTS f x; ADD f x; INSERT f ITEMS x; BULKADD f LINES x; \
        BULKEXISTS f LINES x; INFO f; SCANDUMP f 0; CLEAR f";
    let own = match family {
        Family::Bf => "MADD f x; CARD f; MERGE other f",
        Family::Cf => {
            "ADDNX f x; INSERTNX f ITEMS x; COUNT f x; DEL f x; MDEL f x; BULKDEL f LINES x; \
            COMPACT f; DEBUG f"
        }
    };
    let expected =
        format!("ERR the filter is only partly loaded; go on with {family}.LOADCHUNK after cursor {cursor}");
    for command in common.split("; ").chain(own.split("; ")) {
        assert_eq!(client.error(&format!("{family}.{command}")), expected, "{command}");
    }
}

fn grown_dump(client: &mut Client) -> Dump {
    client.run("BF.RESERVE source 0.01 100");
    client.add("source", &items("x", 0..2000));
    client.scan_dump("source")
}

/// Loads half of the dump of the key `source` into `f`, takes that through every way of saving and
/// copying, and loads the rest. Returns the client of the restarted server.
pub fn assert_half_loaded_survives(primary: &mut Server, dump: &Dump) -> Client {
    let (mut client, replica) = (primary.client(), node("", ""));
    let (first, rest) = dump.split_at(dump.len().div_ceil(2));
    let cursor = first.last().unwrap().0;
    client.load_chunks("f", &first[..1]);
    assert_refuses(&mut client, first[0].0);
    client.load_chunks("f", &first[1..]);
    client.run("EXPIRE f 9999; DEBUG RELOAD; COPY f g; RENAME g f");
    assert_refuses(&mut client, cursor);
    client.rewrite_aof();
    let mut client = primary.restart();
    assert_refuses(&mut client, cursor);
    follow(&replica, primary);
    assert_contains(replica.client().error(&format!("{}.EXISTS f x", client.family)), "only partly loaded");

    client.load_chunks("f", rest);
    assert_eq!(client.get::<String>("TYPE f"), client.get::<String>("TYPE source"));
    assert!(client.get::<i64>("TTL f") > 9000);
    assert_eq!(client.stat::<u64>("bf_bytes"), 2 * client.info::<u64>("f", "SIZE"));
    assert_same(&replica, primary);
    client
}

#[test]
fn a_half_loaded_filter_refuses_everything_survives_everything_and_can_be_finished() {
    for format in FORMATS {
        let mut primary = node(PLAIN_AOF, format);
        let dump = grown_dump(&mut primary.client());
        assert_eq!(dump[0].0, 1);
        assert_eq!(assert_half_loaded_survives(&mut primary, &dump).scan_dump("f"), dump);
    }
}

#[test]
fn a_skipped_or_shortened_chunk_is_noticed_and_a_repeated_one_does_no_harm() {
    for format in FORMATS {
        let (_server, mut client) = start_with("", format);
        let dump = grown_dump(&mut client);
        client.load_chunks("f", &dump[..2]);
        assert_contains(client.error_with("BF.LOADCHUNK f", &dump[3]), format!("after cursor {}", dump[1].0));
        assert_contains(client.error_with("BF.LOADCHUNK f", (dump[2].0, &dump[2].1[1..])), "ERR");
        assert_refuses(&mut client, dump[1].0);
        // Starting over is allowed until the filter is whole.
        client.load_chunks("f", &dump[..3]);
        client.load_chunks("f", &dump[1..]);
        client.load_chunks("f", &dump[1..]);
        assert_eq!(client.error_with("BF.LOADCHUNK f", &dump[0]), "ERR item exists");
        client.reply("BF.LOADCHUNK f", (dump[1].0, vec![0u8; dump[1].1.len()]));
        assert_contains(
            client.error_with("BF.LOADCHUNK f", (dump[1].0, vec![255u8; dump[1].1.len()])),
            "ERR",
        );
        assert_eq!(client.scan_dump("f"), dump);
    }
}

#[test]
fn a_dump_under_growth_holds_what_was_added_before_it_began() {
    for format in FORMATS {
        let (_server, mut client) = start_with("", format);
        client.run("BF.RESERVE source 0.01 100");
        client.add("source", &items("x", 0..2000));
        let mut cursor = 0;
        for round in 0..9 {
            let chunk: (u64, Vec<u8>) = client.get(&format!("BF.SCANDUMP source {cursor}"));
            cursor = chunk.0;
            // RedisBloom's format cannot show that a chunk past the end belongs to the same filter.
            let refused = error_text(&client.reply("BF.LOADCHUNK f", chunk)).is_some();
            assert_eq!(refused, round > 5 && format == FORMATS[1], "{format}, {round}");
            client.add("source", &items("later", round * 5000..(round + 1) * 5000));
        }
        assert_eq!(client.present("f", &items("x", 0..2000)), 2000);
    }
}
