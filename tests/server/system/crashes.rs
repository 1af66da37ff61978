use std::time::Duration;

use crate::prelude::*;

/// Adds batches until the server dies, and returns the items that it acknowledged.
fn write_until_killed(mut client: Client, key: &str, round: u64) -> Vec<String> {
    let mut acknowledged = Vec::new();
    for batch in 0.. {
        let items = items(&format!("{round}:{batch}"), 0..[1, 20, 200][batch % 3]);
        let reply = match batch % 3 {
            0 => client.try_reply("BF.ADD", (key, &items)),
            1 => client.try_reply("BF.MADD", (key, &items)),
            _ => client.try_reply("BF.BULKADD", (key, "LINES", items.join("\n"))),
        };
        let Ok(reply) = reply else { break };
        reply.extract_error().unwrap();
        acknowledged.extend(items);
    }
    acknowledged
}

#[test]
fn no_acknowledged_item_is_missing_after_sigkill() {
    let mut random = fastrand::Rng::with_seed(8);
    // A new server every 30 rounds keeps the checks quick.
    for life in 0..rounds(1, 8) {
        let mut server = Server::start("appendonly yes\nappendfsync always");
        // The ballast makes a save last long enough to be interrupted.
        server.client().run("BF.RESERVE ballast 0.01 20000000; BF.ADD ballast x");
        let mut written = vec![Vec::new(); 7];
        for round in 0..rounds(6, 30) {
            let (mut client, index) = (server.client(), random.usize(..written.len()));
            client.run(&format!("CONFIG SET aof-use-rdb-preamble {}", ["yes", "no"][random.usize(..2)]));
            let writer = server.client();
            let writer = std::thread::spawn(move || write_until_killed(writer, &format!("f{index}"), round));
            std::thread::sleep(Duration::from_millis(random.u64(20..80)));
            client.run(["PING", "BGSAVE", "BGREWRITEAOF"][round as usize % 3]);
            std::thread::sleep(Duration::from_millis(random.u64(..120)));
            server.kill();
            written[index].extend(writer.join().unwrap());

            server.load_arguments =
                format!("{} INITIAL_SIZE {}", FORMATS[random.usize(..2)], random.u32(1..999));
            server.launch();
            for (index, items) in written.iter().enumerate() {
                assert_eq!(
                    server.client().present(&format!("f{index}"), items),
                    items.len(),
                    "{life}, {round}"
                );
            }
        }
        assert!(written.iter().any(|items| !items.is_empty()));
    }
}
