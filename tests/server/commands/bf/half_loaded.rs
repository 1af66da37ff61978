use crate::prelude::*;
use crate::topology::{assert_same, follow, node};

fn assert_refuses(client: &mut Client, cursor: u64) {
    let commands = "EXISTS f x; MEXISTS f x; ADD f x; MADD f x; INSERT f ITEMS x; BULKADD f LINES x; \
        BULKEXISTS f LINES x; CARD f; INFO f; SCANDUMP f 0; CLEAR f; MERGE other f";
    for command in commands.split("; ") {
        let expected =
            format!("ERR the filter is only partly loaded; go on with BF.LOADCHUNK after cursor {cursor}");
        assert_eq!(client.error(&format!("BF.{command}")), expected, "{command}");
    }
}

fn grown_dump(client: &mut Client) -> Dump {
    client.run("BF.RESERVE source 0.01 100");
    client.add("source", &items("x", 0..2000));
    client.scan_dump("source")
}

#[test]
fn a_half_loaded_filter_refuses_everything_survives_everything_and_can_be_finished() {
    for format in FORMATS {
        let (mut primary, replica) = (node(PLAIN_AOF, format), node("", ""));
        let mut client = primary.client();
        let dump = grown_dump(&mut client);
        client.load_chunks("f", &dump[..1]);
        assert_refuses(&mut client, 1);
        client.load_chunks("f", &dump[1..3]);
        client.run("EXPIRE f 9999; DEBUG RELOAD; COPY f g; RENAME g f");
        assert_refuses(&mut client, dump[2].0);
        client.rewrite_aof();
        let mut client = primary.restart();
        assert_refuses(&mut client, dump[2].0);
        follow(&replica, &primary);
        assert_refuses_reads(&mut replica.client());

        client.load_chunks("f", &dump[3..]);
        assert_eq!(client.scan_dump("f"), dump);
        assert_eq!(client.get::<String>("TYPE f"), client.get::<String>("TYPE source"));
        assert!(client.get::<i64>("TTL f") > 9000);
        assert_eq!(client.stat::<u64>("bf_bytes"), 2 * client.info::<u64>("f", "SIZE"));
        assert_same(&replica, &primary);
    }
}

fn assert_refuses_reads(client: &mut Client) {
    assert_contains(client.error("BF.EXISTS f x"), "only partly loaded");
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
