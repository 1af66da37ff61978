//! `make bench`: Bloomline beside RedisBloom (`PEER`) and a do-it-yourself filter, on real servers.
//! docs/performance.md explains the method. `ONLY` names the sections to run.

mod accuracy;
mod choosing;
mod pauses;
mod program;
mod python;
mod report;
mod rig;
mod sketches;
mod storage;
#[path = "../../tests/support/mod.rs"]
mod support;
mod table;
mod throughput;

const SECTIONS: [(&str, fn()); 27] = [
    ("kinds", choosing::kinds),
    ("setbit", throughput::against_setbit),
    ("core", throughput::core),
    ("floor", throughput::floor),
    ("redisbloom", throughput::redisbloom_format),
    ("wide", throughput::wide),
    ("window", throughput::window),
    ("lua", throughput::lua),
    ("keys", storage::small_filters),
    ("more-keys", storage::ten_million_filters),
    ("small-windows", storage::small_windows),
    ("latency", pauses::latency),
    ("longest", pauses::longest_call),
    ("storage", storage::large_filter),
    ("merge", storage::merge),
    ("pages", throughput::huge_pages),
    ("fresh", pauses::fresh_pages),
    ("stall", pauses::stalls),
    ("program", program::files),
    ("python", python::client),
    ("accuracy", accuracy::error_and_size),
    ("cf", throughput::cuckoo),
    ("cf-redisbloom", throughput::cuckoo_redisbloom_format),
    ("cf-size", accuracy::cuckoo_error_and_size),
    ("table", table::corners),
    ("sketches", sketches::all),
    ("cf-pauses", pauses::cuckoo_longest_calls),
];

fn main() {
    let only = std::env::var("ONLY").unwrap_or_default();
    let chosen: Vec<_> = only.split([' ', ',']).filter(|name| !name.is_empty()).collect();
    let names = SECTIONS.map(|section| section.0);
    assert!(chosen.iter().all(|name| names.contains(name)), "ONLY takes some of {names:?}");
    println!("{}", support::server::banner());
    for (name, run) in SECTIONS {
        if chosen.is_empty() || chosen.contains(&name) {
            run();
        }
    }
}
