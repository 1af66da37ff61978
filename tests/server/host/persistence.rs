use sha2::{Digest, Sha256};

use crate::prelude::*;

/// Filters of every shape: key, BF.RESERVE's arguments and items. `large` pairs its probes, and
/// takes two chunks.
const FILTERS: [(&str, &str, usize); 5] = [
    ("empty", "0.01 1000 SEED 1", 0),
    ("grown", "0.01 100 SEED 2", 2000),
    ("fixed", "0.000001 500 NONSCALING SEED 3", 400),
    ("large", "0.0000001 300000 EXPANSION 4 SEED 4", 300),
    ("window", "0.001 400 SEED 5 WINDOW 4294967295", 500),
];

fn populate(client: &mut Client) {
    for (key, arguments, count) in FILTERS {
        client.run(&format!("BF.RESERVE {key} {arguments}"));
        client.add(key, &items(key, 0..count));
    }
}

fn assert_whole(client: &mut Client) {
    for (key, _, count) in FILTERS {
        assert_eq!(client.present(key, &items(key, 0..count)), count, "{key}");
    }
}

#[test]
fn filters_survive_an_rdb_file_an_aof_and_its_rewrite_under_other_defaults() {
    for (config, rewrite) in [("", false), (PLAIN_AOF, false), (PLAIN_AOF, true), ("appendonly yes", true)] {
        let (mut server, mut client) = start_with(config, "INITIAL_SIZE 3000 EXPANSION 3");
        populate(&mut client);
        client.add("implicit", &items("implicit", 0..4000));
        client
            .run("BF.INSERT inserted ERROR 0.001 ITEMS a; BF.BULKADD bulk LINES a; EXPIRE grown 9999; SAVE");
        if rewrite {
            client.rewrite_aof();
        }
        let before = (client.digest(), client.stat::<u64>("bf_bytes"));
        server.load_arguments = "INITIAL_SIZE 10 ERROR_RATE 0.2 EXPANSION 0 FORMAT redisbloom".into();
        let mut client = server.restart();
        assert_eq!((client.digest(), client.stat("bf_bytes")), before, "{config}, {rewrite}");
        assert_eq!(client.present("implicit", &items("implicit", 0..4000)), 4000);
        assert_whole(&mut client);
    }
}

#[test]
fn restore_and_loadchunk_give_the_same_filter() {
    let (_server, mut client) = start();
    populate(&mut client);
    for (key, ..) in FILTERS {
        let (dump, payload) = (client.scan_dump(key), client.get::<Vec<u8>>(&format!("DUMP {key}")));
        assert!(dump.iter().all(|(cursor, data)| *cursor < 1 << 53 && data.len() <= (1 << 20) + 16));
        client.run("DEL loaded restored");
        client.load_chunks("loaded", &dump);
        client.with::<()>("RESTORE restored 0", payload);
        for copy in ["loaded", "restored"] {
            assert_eq!(client.scan_dump(copy), dump);
            for command in ["BF.INFO", "BF.DEBUG"] {
                assert_eq!(client.reply(command, copy), client.reply(command, key));
            }
        }
    }
    assert_eq!((client.scan_dump("empty").len(), client.scan_dump("large").len()), (2, 3));
}

/// The files in tests/fixtures/v1 were written by release 0.1.0 and must never be rewritten. The
/// digests pin the bits that it sets, including those of layers that it adds later: a replayed AOF
/// depends on them.
#[test]
fn the_files_of_format_1_load_and_grow_as_they_did() {
    let pinned = std::fs::read_to_string(fixture("v1/sha256.txt")).unwrap();
    let digests = |client: &mut Client| {
        let mut lines = String::new();
        for (key, ..) in FILTERS {
            for stage in ["stored", "grown"] {
                let bytes: Vec<u8> = client.scan_dump(key).into_iter().flat_map(|chunk| chunk.1).collect();
                lines += &format!("{key} {stage} {:x}\n", Sha256::digest(bytes));
                client.reply(&format!("BF.MADD {key}"), items("later", 0..20_000));
            }
        }
        lines
    };
    for (config, file) in [("", "dump.rdb"), ("appendonly yes", "appendonly.aof")] {
        let server = Server::new(config, "").with_file(file, fixture("v1").join(file)).started();
        assert_whole(&mut server.client());
        assert_eq!(digests(&mut server.client()), pinned, "{file}");
    }
    let (_server, mut client) = start();
    populate(&mut client);
    // A new window is of format 2, which has its own pinned files.
    assert!(client.scan_dump("window")[0].1.starts_with(b"bloomln\x02"));
    let plain = |lines: &str| {
        lines.lines().filter(|line| !line.starts_with("window")).map(String::from).collect::<Vec<_>>()
    };
    assert_eq!(plain(&digests(&mut client)), plain(&pinned));
}

/// Redis 7 and Valkey 9.1 skip a MULTI in the AOF if the default user may not run its commands.
#[test]
fn creating_and_adding_is_one_command_in_the_aof() {
    let denied = "-bf.add -bf.madd -bf.insert -bf.bulkadd -bf.loadchunk -bf.advance -bf.apply";
    let users = format!("user default on nopass ~* +@all {denied}\nuser app on >secret ~* +@all");
    let (mut server, mut client) = start_with(&format!("appendonly yes\n{users}"), "");
    client.run(
        "AUTH app secret; BF.ADD a x; BF.MADD b x y; BF.BULKADD c LINES x; BF.INSERT w WINDOW 1 ITEMS x",
    );
    std::thread::sleep(std::time::Duration::from_millis(300));
    client.run("BF.ADD w y");
    let digest = client.digest();
    assert_eq!(server.restart().digest(), digest);
}
