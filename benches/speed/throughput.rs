//! Server CPU time an item, for pipelined calls.

use crate::report::Table;
use crate::rig::{self, Rig, median_round, request, requests};
use crate::support::client::Family;

const ROUNDS: u64 = 11;
const ROUND_ITEMS: u64 = 50_000;

/// A filter to measure: the arguments of RESERVE, the items loaded first, and the bytes of an item.
/// The timed adds come next, and bring it to the state in its name.
#[derive(Clone, Copy)]
struct Shape<'a>(&'a str, &'a str, u64, usize);

const CORE: [Shape; 3] = [
    Shape("4 MB", "0.01 3000000", 1_000_000, 16),
    Shape("520 MB", "0.0001 200000000", 30_000_000, 16),
    Shape("17 layers", "0.01 100", 7_000_000, 16),
];

/// With its default expansion, RedisBloom would stop at 32 layers.
const CUCKOO: [Shape; 3] = [
    Shape("small", "4000000", 1_000_000, 16),
    Shape("large", "200000000", 60_000_000, 16),
    Shape("grown", "1024 EXPANSION 2", 7_000_000, 16),
];

/// A way to call: its name, the adding and the asking command, and the items of a call.
#[derive(Clone, Copy)]
struct Way<'a>(&'a str, &'a str, &'a str, usize);

const SINGLE: Way = Way("single", "BF.ADD f", "BF.EXISTS f", 1);
const TEN: Way = Way("batch of 10", "BF.MADD f", "BF.MEXISTS f", 10);
const THOUSAND: Way = Way("batch of 1000", "BF.MADD f", "BF.MEXISTS f", 1000);
const WIDTH: Way = Way("bulk WIDTH", "BF.BULKADD f WIDTH 16", "BF.BULKEXISTS f WIDTH 16", 10_000);
const LINES: Way = Way("bulk LINES", "BF.BULKADD f LINES", "BF.BULKEXISTS f LINES", 10_000);

const CUCKOO_WAYS: [Way; 4] = [
    Way(SINGLE.0, "CF.ADD f", "CF.EXISTS f", 1),
    Way(TEN.0, "CF.INSERT f ITEMS", "CF.MEXISTS f", 10),
    Way(THOUSAND.0, "CF.INSERT f ITEMS", "CF.MEXISTS f", 1000),
    Way(WIDTH.0, "CF.BULKADD f WIDTH 16", "CF.BULKEXISTS f WIDTH 16", 10_000),
];

/// The command for one kind of work, and the items of a call. RedisBloom has no bulk commands, and gets
/// batches of 1000. It can only delete one item a call.
fn call<'a>(rig: &Rig, kind: &str, way: Way<'a>) -> (&'a str, usize) {
    let is_bulk = way.0.starts_with("bulk");
    let thousand = if rig.client.family == Family::Bf { THOUSAND } else { CUCKOO_WAYS[2] };
    let Way(_, add, exists, batch) = if rig.is_peer && is_bulk { thousand } else { way };
    match kind {
        "add" => (add, batch),
        "delete" if rig.is_peer || batch == 1 => ("CF.DEL f", 1),
        "delete" if is_bulk => ("CF.BULKDEL f WIDTH 16", batch),
        "delete" => ("CF.MDEL f", batch),
        _ => (exists, batch),
    }
}

fn load(rigs: &mut [Rig], numbers: std::ops::Range<u64>, width: usize) {
    let add = rigs[0].client.family.add_many("f");
    for first in numbers.clone().step_by(100_000) {
        let payload = requests(&add, first..numbers.end.min(first + 100_000), width, 1000);
        rigs.iter_mut().for_each(|rig| _ = rig.pump(&payload));
    }
}

fn prepare(rigs: &mut [Rig], Shape(_, reserve, loaded, width): Shape) {
    rigs.iter_mut().for_each(|rig| rig.client.run(&format!("{}.RESERVE f {reserve}", rig.client.family)));
    load(rigs, 0..loaded, width);
}

fn prepared(family: Family, load_arguments: &str, shape: Shape) -> Vec<Rig> {
    let mut rigs = Rig::all_for(family, load_arguments);
    prepare(&mut rigs, shape);
    rigs
}

/// Times `count` items a round in each way.
fn measure(
    table: &mut Table,
    rigs: &mut [Rig],
    Shape(shape, _, loaded, width): Shape,
    ways: &[Way],
    count: u64,
) {
    let steps: Vec<_> = match rigs[0].client.family {
        Family::Bf => ["add", "present", "absent"]
            .iter()
            .flat_map(|&kind| ways.iter().map(move |&way| (kind, way)))
            .collect(),
        // Each way deletes what it added, so that the next one meets as many items.
        Family::Cf => ways
            .iter()
            .flat_map(|&way| ["add", "present", "absent", "delete"].map(|kind| (kind, way)))
            .collect(),
    };
    let (mut fresh, mut added, mut random) = (loaded, loaded, fastrand::Rng::with_seed(1));
    for (kind, way) in steps {
        if kind == "add" {
            added = fresh;
        }
        let firsts: Vec<_> = (0..ROUNDS)
            .map(|round| match kind {
                "present" => random.u64(..=loaded - count),
                "delete" => added + round * count,
                _ => fresh + round * count,
            })
            .collect();
        fresh += ROUNDS * count;
        let figures = median_round(rigs, ROUNDS, |rig, round| {
            let ((head, batch), first) = (call(rig, kind, way), firsts[round as usize]);
            rig.pump(&requests(head, first..first + count, width, batch)) / count as f64
        });
        table.row(&format!("{shape}, {kind}, {}", way.0), &figures);
    }
}

fn compare(title: &str, family: Family, load_arguments: &str, shapes: &[Shape], ways: &[Way]) -> Table {
    let mut table = Table::new(&format!("{title}: ns an item"), "RedisBloom");
    for &shape in shapes {
        measure(
            &mut table,
            &mut prepared(family, load_arguments, shape),
            shape,
            ways,
            (shape.2 / 33).min(ROUND_ITEMS),
        );
    }
    ways.iter().for_each(|way| table.summarise(way.0));
    table
}

pub fn core() {
    let mut table = compare("Native filters", Family::Bf, "", &CORE, &[SINGLE, TEN, THOUSAND, WIDTH, LINES]);
    if !table.ratios.is_empty() {
        table.ratios.retain(|row| !row.0.ends_with(LINES.0));
        table
            .ratios
            .sort_by_key(|row| [SINGLE, TEN, THOUSAND, WIDTH].iter().position(|way| row.0.ends_with(way.0)));
        let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("speed.svg");
        std::fs::write(
            &path,
            table.chart("Times faster than RedisBloom, in server CPU an item (red line: equal)"),
        )
        .unwrap();
        println!("Chart: {}", path.display());
    }
}

/// A lookup in a key that does not exist has all of the server's work, and none of a filter's.
pub fn floor() {
    let mut table = Table::new("Absent items: ns an item", "No filter");
    for shape @ Shape(name, _, loaded, width) in CORE {
        let mut rigs = [Rig::ours("", ""), Rig::ours("", "")];
        prepare(&mut rigs[..1], shape);
        for Way(way, _, exists, batch) in [SINGLE, TEN, THOUSAND, WIDTH] {
            let figures = median_round(&mut rigs, ROUNDS, |rig, round| {
                let first = loaded + round * ROUND_ITEMS;
                rig.pump(&requests(exists, first..first + ROUND_ITEMS, width, batch)) / ROUND_ITEMS as f64
            });
            table.row(&format!("{name}, {way}"), &figures);
        }
    }
}

pub fn redisbloom_format() {
    compare(
        "Filters in RedisBloom's format",
        Family::Bf,
        "FORMAT redisbloom",
        &CORE,
        &[SINGLE, TEN, THOUSAND],
    );
}

pub fn cuckoo() {
    compare("Native CF filters", Family::Cf, "", &CUCKOO, &CUCKOO_WAYS);
}

pub fn cuckoo_redisbloom_format() {
    compare("CF filters in RedisBloom's format", Family::Cf, "FORMAT redisbloom", &CUCKOO, &CUCKOO_WAYS);
}

pub fn wide() {
    let shapes = [
        Shape("8-byte items", "0.01 3000000", 1_000_000, 8),
        Shape("100-byte items", "0.01 3000000", 1_000_000, 100),
        Shape("2 KB items", "0.01 3000000", 200_000, 2048),
        Shape("full at 0.1", "0.1 5000000", 3_900_000, 16),
        Shape("full at 0.001", "0.001 5000000", 3_900_000, 16),
        Shape("full at 1e-6", "1e-6 5000000", 3_900_000, 16),
        Shape("full at 1e-9", "1e-9 5000000", 3_900_000, 16),
        Shape("300 layers", "0.01 500 EXPANSION 1", 90_000, 16),
    ];
    compare("Other items, rates and depths", Family::Bf, "", &shapes, &[SINGLE, THOUSAND]);
}

/// A window with all five generations full, beside a plain filter of the same capacity.
pub fn window() {
    const SLICE_MS: u64 = 15_000;
    let mut table = Table::new("A full window of 4,000,000: ns an item", "RedisBloom");
    let mut rigs = Rig::all("", "");
    for rig in &mut rigs {
        let window = if rig.is_peer { String::new() } else { format!("WINDOW {}", 4 * SLICE_MS / 1000) };
        rig.client.run(&format!("BF.RESERVE f 0.01 4000000 {window}"));
    }
    for slice in 0..5 {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
        std::thread::sleep(std::time::Duration::from_millis(SLICE_MS - now % SLICE_MS));
        load(&mut rigs, slice * 800_000..(slice + 1) * 800_000, 16);
    }
    measure(&mut table, &mut rigs, Shape("window", "", 4_000_000, 16), &[SINGLE, TEN, THOUSAND], 5_000);
}

pub fn huge_pages() {
    for (title, forked) in
        [("With huge pages: ns an item", false), ("The same after BGSAVE: ns an item", true)]
    {
        let (mut table, mut rigs) = (Table::new(title, "Without"), Rig::with_and_without_huge_pages());
        prepare(&mut rigs, CORE[1]);
        for rig in rigs.iter_mut().filter(|_| forked) {
            // Writes beside a forked child split the pages.
            rig.beside_a_save(|rig| rig.pump(&requests("BF.MADD f", 1 << 40..(1 << 40) + 100_000, 16, 1000)));
        }
        std::thread::sleep(std::time::Duration::from_secs(3));
        let ways = [SINGLE, TEN, THOUSAND, WIDTH];
        measure(&mut table, &mut rigs, CORE[1], &ways, ROUND_ITEMS);
        ways.iter().for_each(|way| table.summarise(way.0));
    }
}

pub fn lua() {
    let (mut table, mut rigs) =
        (Table::new("From Lua, 4 MB: ns an item", "RedisBloom"), prepared(Family::Bf, "", CORE[0]));
    let scripts = [
        ("a script an item", 1, "return redis.call('BF.@', 'f', ARGV[1])"),
        ("100 calls a script", 100, "for i = 1, #ARGV do redis.call('BF.@', 'f', ARGV[i]) end"),
        ("a batch of 100 a script", 100, "return redis.call('BF.M@', 'f', unpack(ARGV))"),
    ];
    let heads = scripts.map(|(_, _, script)| {
        ["ADD", "EXISTS"].map(|command| {
            let load = |rig: &mut Rig| rig.client.with::<String>("SCRIPT LOAD", script.replace('@', command));
            format!("EVALSHA {} 0", rigs.iter_mut().map(load).collect::<Vec<_>>()[0])
        })
    });
    let ways: Vec<_> = scripts
        .iter()
        .zip(&heads)
        .map(|((name, batch, _), [add, exists])| Way(name, add, exists, *batch))
        .collect();
    measure(&mut table, &mut rigs, Shape("Lua", "", CORE[0].2, 16), &ways, ROUND_ITEMS);
}

/// The usual filter without a module: the client hashes, and sends seven bit commands an item.
pub fn against_setbit() {
    const HASHES: u64 = 7;
    const BITS: u64 = 28_755_176;
    let mut table = Table::new("3,000,000 items at 1%: ns an item", "SETBIT");
    let mut rigs = [Rig::ours("", ""), Rig { is_peer: true, ..Rig::ours("", "") }];
    rigs[0].client.run("BF.RESERVE f 0.01 3000000");
    rigs[1].client.run(&format!("SETBIT f {BITS} 0"));
    for (kind, bit_command) in [("add", "SETBIT f @ 1"), ("present", "GETBIT f @")] {
        for (index, Way(way, add, exists, batch)) in (0..).zip([SINGLE, THOUSAND, WIDTH]) {
            let figures = median_round(&mut rigs, ROUNDS, |rig, round| {
                let numbers =
                    (index * ROUNDS + round) * ROUND_ITEMS..(index * ROUNDS + round + 1) * ROUND_ITEMS;
                if !rig.is_peer {
                    return rig.pump(&requests(if kind == "add" { add } else { exists }, numbers, 16, batch))
                        / ROUND_ITEMS as f64;
                }
                let mut payload = Vec::new();
                for (number, seed) in numbers.flat_map(|number| (0..HASHES).map(move |seed| (number, seed))) {
                    let bit =
                        xxhash_rust::xxh3::xxh3_64_with_seed(rig::item(number, 16).as_bytes(), seed) % BITS;
                    request(&mut payload, bit_command.replace('@', &bit.to_string()).split(' '));
                }
                rig.pump(&payload) / ROUND_ITEMS as f64
            });
            table.row(&format!("{kind}, {way}"), &figures);
        }
    }
}
