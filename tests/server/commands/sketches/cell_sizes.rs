//! What RedisBloom 8.12 adds to count-min sketches: sizes of cells, negative increments and encoding 1.

use crate::host::damage::sealed;
use crate::prelude::*;
use crate::topology::{assert_same, follow, node};

/// The estimates and errors of a CMS.INCRBY, as text.
fn increment(client: &mut Client, words: &str) -> String {
    let reply = client.reply(&format!("CMS.INCRBY {words}"), None::<u8>);
    let text = |part: &Value| match part {
        Value::Int(estimate) => estimate.to_string(),
        _ => error_text(part).unwrap().rsplit(' ').next().unwrap().into(),
    };
    reply.as_sequence().unwrap().iter().map(text).collect::<Vec<_>>().join(" ")
}

#[test]
fn an_item_that_would_leave_its_cells_range_changes_nothing_in_any_copy() {
    for config in ["appendonly yes", PLAIN_AOF] {
        let (mut primary, replica) = (node(config, ""), node("", ""));
        follow(&replica, &primary);
        let mut client = primary.client();
        for (bytes, most) in [(1, 255), (2, 65_535), (8, i64::MAX)] {
            client.run(&format!("CMS.INITBYPROB {bytes} 0.01 0.01 cell_size {bytes}"));
            let words = format!("{bytes} a {most} a 1 a -5 b -1 b 2");
            assert_eq!(increment(&mut client, &words), format!("{most} overflow {} underflow 2", most - 5));
            assert_eq!(
                client.get::<Vec<String>>(&format!("CMS.INFO {bytes}")).join(" "),
                format!("width 200 depth 7 count {} cell_size {bytes}", most - 3)
            );
        }
        client.run("CMS.INITBYDIM sum 200 7 CELL_SIZE 1; CMS.INITBYDIM usual 200 7 CELL_SIZE 4");
        assert_contains(client.error("CMS.MERGE sum 1 2"), "cell_size is not equal");
        assert_contains(client.error("CMS.MERGE sum 2 1 1"), "MERGE overflow");
        client.run("CMS.MERGE sum 1 1; COPY 8 copy");
        assert_eq!(client.get::<[u8; 2]>("CMS.QUERY sum a b"), [250, 2]);
        assert_same(&replica, &primary);
        let digest = client.digest();
        assert_eq!(primary.restart().digest(), digest);
        primary.client().rewrite_aof();
        assert_eq!(primary.restart().digest(), digest);
    }
}

#[test]
fn a_full_cell_of_four_bytes_stays_full() {
    let (_server, mut client) = start();
    client.run("CMS.INITBYDIM c 100 3 CELL_SIZE 4");
    assert_eq!(
        increment(&mut client, "c a 5000000000 a -9 b 3 b -2 b -2"),
        "overflow 4294967295 3 1 underflow"
    );
    assert_eq!(client.get::<Vec<String>>("CMS.INFO c").len(), 6);
    assert_contains(client.error("CMS.INCRBY c b -9223372036854775808"), "invalid increment");
    assert_contains(client.error("CMS.INITBYDIM d 9 2 CELL_SIZE 3"), "CELL_SIZE must be 1, 2, 4 or 8");
    assert_contains(client.error("CMS.INITBYDIM d 9 2 CELLS 4"), "unknown argument");
    assert_contains(client.error("CMS.INITBYDIM d 9x8 2 CELL_SIZE 1"), "invalid width");
}

#[test]
fn encoding_1_loads_and_its_usual_size_is_saved_in_encoding_0() {
    let (_server, mut client) = start();
    client.run("CMS.INITBYDIM usual 1 1; CMS.INCRBY usual x 7");
    let usual: Vec<u8> = client.get("DUMP usual");
    // The first ten bytes end in the encoding. In the value, 2 marks a number, 5 a string and 0 the end.
    let payload = |cell: u8, cells: &[u8]| {
        let fields = [2, 1, 2, 1, 2, 7, 2, cell, 5, cells.len() as u8];
        sealed([&usual[..9], &[1], &fields, cells, &[0], &usual[usual.len() - 10..]].concat())
    };
    for cell in [1, 2, 4, 8] {
        client.with::<()>(&format!("RESTORE {cell} 0"), payload(cell, &7u64.to_le_bytes()[..cell.into()]));
        assert_eq!(client.get::<[u8; 1]>(&format!("CMS.QUERY {cell} x")), [7]);
    }
    assert_eq!(client.get::<Vec<u8>>("DUMP 4"), usual);
    for (cell, cells) in [(3, &[7, 0, 0][..]), (2, &[7]), (0, &[])] {
        assert_contains(client.error_with("RESTORE bad 0", payload(cell, cells)), "Bad data format");
    }
}
