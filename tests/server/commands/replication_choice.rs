//! What replicas get for each kind of add. It needs no server.

use bloomline::commands::filter::replicate::Replication::{Advance, Header, Items, Nothing, Verbatim};
use bloomline::commands::filter::replicate::{Add, decide};
use bloomline::sketch::filter::params::Format;

/// An add to a native filter, of which only the named facts hold.
fn add(facts: &str) -> Add {
    let mut named: Vec<_> = facts.split_whitespace().collect();
    let mut has = |fact| named.extract_if(.., |it| *it == fact).count() > 0;
    let add = Add {
        format: if has("redisbloom") { Format::RedisBloom } else { Format::Native },
        copies_may_differ: has("may_differ"),
        has_options: has("options"),
        names_time: has("names_time"),
        created: has("created"),
        advanced: has("advanced"),
        changed: has("changed"),
        took_items: has("took_items"),
        left_out: has("left_out"),
        stopped: has("stopped"),
    };
    assert_eq!(named, [""; 0], "unknown facts");
    add
}

#[test]
fn each_kind_of_add_is_replicated_in_its_own_way() {
    let table = [
        // An add that changed nothing matters only to a copy with other bits.
        ("took_items", Nothing),
        ("stopped", Nothing),
        ("took_items left_out", Nothing),
        ("took_items may_differ", Verbatim),
        ("took_items may_differ redisbloom", Verbatim),
        ("took_items may_differ stopped", Items),
        ("may_differ stopped", Nothing),
        // A counting filter must not get a copy of an item that was left out here.
        ("took_items left_out changed", Items),
        ("took_items left_out may_differ", Verbatim),
        ("took_items left_out may_differ changed", Verbatim),
        ("took_items left_out may_differ stopped", Nothing),
        ("took_items left_out may_differ stopped changed", Items),
        ("took_items left_out may_differ redisbloom", Nothing),
        ("took_items left_out may_differ redisbloom changed", Items),
        // A plain add goes as it came, unless a replica would read its options otherwise.
        ("took_items changed", Verbatim),
        ("took_items changed redisbloom may_differ", Verbatim),
        ("took_items changed options", Verbatim),
        ("took_items changed options names_time", Items),
        ("took_items changed options redisbloom may_differ", Items),
        ("took_items changed stopped", Items),
        // Parameters and times are spelt out.
        ("created took_items changed", Items),
        ("created", Header),
        ("created advanced stopped", Header),
        ("advanced took_items", Items),
        ("advanced took_items changed", Items),
        ("advanced", Advance),
        ("advanced stopped", Advance),
    ];
    for (facts, expected) in table {
        assert_eq!(decide(add(facts)), expected, "{facts}");
    }
}
