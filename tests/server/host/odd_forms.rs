//! Odd forms of writes that RedisBloom 8.8.0 accepts, and replicates as they were typed.

use crate::host::aof::command;
use crate::prelude::*;

#[test]
fn each_replays_as_the_plain_form_that_redisbloom_takes_it_for() {
    let long_number = format!("TDIGEST.ADD s 2.{}", "0".repeat(6000));
    let forms = [
        ("BF.RESERVE a 0.01 100 junk EXPANSION 4", "BF.RESERVE a 0.01 100 EXPANSION 4"),
        ("BF.RESERVE b 0.01 100 EXPANSION 4 EXPANSION", "BF.RESERVE b 0.01 100 EXPANSION 4"),
        ("BF.RESERVE c 0.01 100 NONSCALING junk", "BF.RESERVE c 0.01 100 NONSCALING"),
        ("BF.INSERT d c 50 er 0.001 e 4 i x", "BF.INSERT d CAPACITY 50 ERROR 0.001 EXPANSION 4 ITEMS x"),
        ("BF.INSERT e cap 9 err 0.1 no i x", "BF.INSERT e CAPACITY 9 ERROR 0.1 NONSCALING ITEMS x"),
        ("BF.INSERT e nxc i y", "BF.ADD e y"),
        // What RedisBloom takes for the missing value differs from run to run.
        ("CF.RESERVE f 4 1 EXPANSION", "CF.RESERVE f 4"),
        ("CF.RESERVE g 100 1 MAXITERATIONS", "CF.RESERVE g 100"),
        ("CF.RESERVE h 100 1 EXPANSION 4 EXPANSION", "CF.RESERVE h 100 EXPANSION 4"),
        ("CF.INSERT i c 100 cat 200 ink x", "CF.INSERT i CAPACITY 200 ITEMS x"),
        ("TDIGEST.CREATE s", "TDIGEST.CREATE s"),
        (&long_number, "TDIGEST.ADD s 2"),
        ("TDIGEST.MERGE j 1 s COMPRESSION 50 COMPRESSION", "TDIGEST.MERGE j 1 s COMPRESSION 50"),
        ("TDIGEST.MERGE k 1 s x COMPRESSION 50 COMPRESSION x", "TDIGEST.MERGE k 1 s COMPRESSION 50"),
        (
            "TDIGEST.MERGE k 1 s COMPRESSION 9 COMPRESSION OVERRIDE",
            "TDIGEST.MERGE k 1 s COMPRESSION 9 OVERRIDE",
        ),
    ];
    let aof = forms.map(|(odd, _)| command(odd, None::<u8>));
    let replayed = Server::new(PLAIN_AOF, FORMATS[1]).with_aof(&aof).started();
    let (_server, mut client) = start_with("", FORMATS[1]);
    forms.iter().for_each(|(_, plain)| client.run(plain));
    for key in client.get::<Vec<String>>("KEYS *") {
        assert_eq!(replayed.client().digest_of(&key), client.digest_of(&key), "{key}");
    }
}
