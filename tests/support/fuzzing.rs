//! The bodies of the fuzz targets. Ordinary tests run them on the saved inputs and on mutations.

use bloomline::commands::bf::bulk::BulkOptions;
use bloomline::commands::bf::options::Options;
use bloomline::commands::bf::split::Bulk;
use bloomline::sketch::filter::Filter;
use bloomline::sketch::filter::bf::BloomFilter;
use bloomline::sketch::filter::bf::blueprint::Blueprint;
use bloomline::sketch::filter::bf::stored::{BLOOMLINE_TYPE, REDISBLOOM_TYPE};
use bloomline::sketch::filter::dump::Dump;
use bloomline::sketch::filter::params::{Format, Params};
use bloomline::sketch::stored::{RdbReader, Stored};

use super::world::{Values, World, digest};

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 3] = [("chunks", chunks), ("rdb", rdb), ("arguments", arguments)];

fn world() -> World {
    World { memory: 1 << 18, ..World::default() }
}

/// A header, then pairs of cursor and chunk, in the encoding of [`Values`].
pub fn chunks(input: &[u8]) {
    let (world, mut values) = (world(), Values(input.to_vec().into()));
    let Ok(mut header) = values.bytes() else { return };
    // With a true checksum, the input reaches the checks behind it.
    if let Some((covered, checksum)) =
        header.split_last_chunk_mut().filter(|(covered, _)| covered.starts_with(b"bloomln"))
    {
        *checksum = xxhash_rust::xxh3::xxh3_64(covered).to_le_bytes();
    }
    let Ok(mut filter) = Blueprint::decode(&header).and_then(|blueprint| blueprint.build(&world)) else {
        return;
    };
    while let (Ok(cursor), Ok(chunk)) = (values.unsigned(), values.bytes()) {
        let _ = filter.load_chunk(cursor, &chunk, &world);
        let _ = filter.chunk_after(cursor);
    }
    exercise(filter, &world);
}

/// A byte that picks the type and the encoding, then the value.
pub fn rdb(input: &[u8]) {
    let Some((&kind, value)) = input.split_first() else { return };
    let (world, rdb_type) = (world(), if kind % 8 == 1 { BLOOMLINE_TYPE } else { REDISBLOOM_TYPE });
    if let Ok(filter) =
        BloomFilter::load(rdb_type, u64::from(kind % 8), &mut Values(value.to_vec().into()), &world)
    {
        exercise(filter, &world);
    }
}

/// Words with spaces between them.
pub fn arguments(input: &[u8]) {
    let (world, words) = (world(), input.split(|&byte| byte == b' ').collect::<Vec<_>>());
    let all = || words.iter().copied();
    for options in [Options::of_reserve(all()), Options::of_insert(&mut all())].into_iter().flatten() {
        for format in [Format::Native, Format::RedisBloom] {
            let Ok(blueprint) = Blueprint::new(options.params(Params { format, ..Params::DEFAULT }), &world)
            else {
                continue;
            };
            let (size, _) = (blueprint.size(), blueprint.next_step());
            if let Ok(filter) = blueprint.build(&world) {
                assert_eq!(filter.size(), size);
                exercise(filter, &world);
            }
        }
    }
    if let [options @ .., data] = &words[..]
        && let Ok(bulk) =
            BulkOptions::parse(options.iter().copied()).and_then(|options| Bulk::new(data, options.split()?))
    {
        let items: Vec<_> = bulk.items().collect();
        let bitmap = bulk.bitmap(&vec![true; items.len()]);
        assert_eq!(bitmap.len(), bulk.places().div_ceil(8));
        assert_eq!(bitmap.iter().map(|byte| byte.count_ones() as usize).sum::<usize>(), items.len());
        assert!(data.starts_with(bulk.before(items.len() / 2)));
    }
}

/// Whatever was accepted must work: it keeps what it is given, and it can be stored again.
fn exercise(mut filter: BloomFilter, world: &World) {
    let roomy = World::default();
    if filter.check_whole().is_ok() {
        let added = world.add(&mut filter, 0..40).len();
        assert_eq!(world.present(&filter, 0..added as u64), added);
        assert!((0.0..=1.0).contains(&filter.current_error(world)));
        assert!(filter.probes_after(100) >= filter.counts(world).layers);
        let copy = filter.duplicate(&roomy).unwrap();
        if filter.merge(&[&copy], world).is_ok() {
            assert_eq!(world.present(&filter, 0..added as u64), added);
        }
    }
    assert_eq!(digest(&roomy.reload(&filter)), digest(&filter));
}
