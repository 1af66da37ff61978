//! The bodies of the fuzz targets. Ordinary tests run them on the saved inputs and on mutations.

use bloomline::commands::bf::options::Options;
use bloomline::commands::cf::options::CfOptions;
use bloomline::commands::filter::bulk::BulkOptions;
use bloomline::commands::filter::family::AddOptions;
use bloomline::commands::filter::split::Bulk;
use bloomline::sketch::count_min::CountMin;
use bloomline::sketch::filter::Filter;
use bloomline::sketch::filter::bf::BloomFilter;
use bloomline::sketch::filter::bf::blueprint::Blueprint;
use bloomline::sketch::filter::bf::stored::{BLOOMLINE_TYPE, REDISBLOOM_TYPE};
use bloomline::sketch::filter::cf::DeletableFilter;
use bloomline::sketch::filter::cf_params::CfParams;
use bloomline::sketch::filter::dump::{Dump, HEADER_CURSOR};
use bloomline::sketch::filter::params::{Format, Params};
use bloomline::sketch::stored::{RdbReader, Stored};
use bloomline::sketch::t_digest::TDigest;
use bloomline::sketch::top_k::TopK;

use super::world::{Values, World, digest};

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 6] = [
    ("chunks", chunks),
    ("rdb", rdb),
    ("cf_chunks", cf_chunks),
    ("cf_rdb", cf_rdb),
    ("sketch_rdb", sketch_rdb),
    ("arguments", arguments),
];

fn world() -> World {
    World { memory: 1 << 18, ..World::default() }
}

/// A header, then pairs of cursor and chunk, in the encoding of [`Values`].
pub fn chunks(input: &[u8]) {
    let (world, mut values) = (world(), Values(input.to_vec().into()));
    let Ok(mut header) = values.bytes() else { return };
    reseal(&mut header);
    let Ok(mut filter) = Blueprint::decode(&header).and_then(|blueprint| blueprint.build(&world)) else {
        return;
    };
    while let (Ok(cursor), Ok(mut chunk)) = (values.unsigned(), values.bytes()) {
        if header.starts_with(b"bloomln\x02") {
            reseal_window_chunk(filter.params(), cursor, &mut chunk);
        }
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

/// A byte that picks a count-min sketch, a top-k list or a t-digest, then the value.
pub fn sketch_rdb(input: &[u8]) {
    /// Whatever loads must take writes and reads, and be saved as it is before and after them.
    fn try_out<T: Stored>(bytes: &[u8], work: impl Fn(&mut T, &World)) {
        let world = world();
        let Ok(mut value) = T::load(T::RDB_TYPES[0], 0, &mut Values(bytes.to_vec().into()), &world) else {
            return;
        };
        for _ in 0..2 {
            assert_eq!(digest(&World::default().reload(&value)), digest(&value));
            work(&mut value, &world);
        }
    }
    let items = || [&b""[..], b"a", b"item:1", b"a"].into_iter();
    match input {
        [0, value @ ..] => try_out(value, |sketch: &mut CountMin, _| {
            sketch.increment(items(), &[1, 2, 3, u64::MAX], drop);
            sketch.query(items(), |estimate| assert!(estimate > 0));
            let _ = sketch.merge(&[(None, 3), (None, -2)], false);
        }),
        [1, value @ ..] => try_out(value, |list: &mut TopK, _| {
            list.add(items(), [1, 0, 1000, 1].into_iter(), drop);
            list.count(items(), drop);
            assert!(list.list().iter().all(|&(_, count)| count > 0));
        }),
        [_, value @ ..] => try_out(value, |digest: &mut TDigest, world| {
            if let Some(summary) = digest.summary() {
                assert!(
                    [summary.quantile(0.3), summary.cdf(1.0), summary.trimmed_mean(0.0, 1.0)]
                        .iter()
                        .all(|it| it.is_finite())
                );
            }
            let _ = digest.add(&[1.5; 40], world);
            let _ = TDigest::union(digest.compression(), &[digest, digest], world);
        }),
        [] => {}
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
    for options in [CfOptions::of_reserve(all()), CfOptions::of_insert(&mut all())].into_iter().flatten() {
        for format in [Format::Native, Format::RedisBloom] {
            let params = options.params(CfParams { format, ..CfParams::DEFAULT });
            if let Ok(filter) = params.and_then(|params| DeletableFilter::create(&params, &world)) {
                exercise_deletable(filter, &world);
            }
        }
    }
    if let [options @ .., data] = &words[..]
        && let Ok(bulk) = BulkOptions::<Options>::parse(options.iter().copied())
            .and_then(|options| Bulk::new(data, options.split()?))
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

/// With a true checksum, a native header reaches the checks behind it.
fn reseal(header: &mut [u8]) {
    if let Some((covered, checksum)) =
        header.split_last_chunk_mut().filter(|(covered, _)| covered.starts_with(b"bloom"))
    {
        *checksum = xxhash_rust::xxh3::xxh3_64(covered).to_le_bytes();
    }
}

/// Gives a window's chunk a true checksum. That covers the dimensions of the first layer, which are
/// worked out here as the stored format fixes them.
pub fn reseal_window_chunk(params: Params, cursor: u64, chunk: &mut [u8]) {
    use xxhash_rust::xxh3::xxh3_64_with_seed as hash;
    let world = world();
    let Ok(empty) = Blueprint::new(params, &world).and_then(|blueprint| blueprint.build(&world)) else {
        return;
    };
    let Some((covered, checksum)) = chunk.split_last_chunk_mut() else { return };
    // A first chunk starts with the number of shards.
    let first = empty.chunk_after(HEADER_CURSOR).unwrap().unwrap();
    let (shards, capacity) = (u64::from_le_bytes(*first.data.first_chunk().unwrap()), params.capacity);
    let limit = capacity + capacity.div_ceil(4) + capacity / 100 + 2 * capacity.isqrt();
    let range = ((limit * 8) as f64 / shards as f64 / empty.facts(&world)[0].rate).round() as u64;
    let place = [cursor.wrapping_sub(HEADER_CURSOR + 1), shards, range, limit].map(u64::to_le_bytes);
    *checksum = hash(covered, hash(place.as_flattened(), params.seed.unwrap_or_default())).to_le_bytes();
}

/// As [`chunks`], for a filter that can delete. Native chunks get true checksums too.
pub fn cf_chunks(input: &[u8]) {
    let (world, mut values) = (world(), Values(input.to_vec().into()));
    let Ok(mut header) = values.bytes() else { return };
    reseal(&mut header);
    let Ok(mut filter) = DeletableFilter::from_header(&header).and_then(|allocate| allocate(&world)) else {
        return;
    };
    while let (Ok(cursor), Ok(mut chunk)) = (values.unsigned(), values.bytes()) {
        filter.reseal_chunk(cursor, &mut chunk);
        let _ = filter.load_chunk(cursor, &chunk, &world);
        if filter.check_whole().is_ok() {
            let _ = filter.chunk_after(cursor);
        }
    }
    exercise_deletable(filter, &world);
}

/// As [`rdb`], for a filter that can delete.
pub fn cf_rdb(input: &[u8]) {
    let Some((&kind, value)) = input.split_first() else { return };
    let (world, rdb_type) = (world(), DeletableFilter::RDB_TYPES[usize::from(kind % 8 != 1)]);
    if let Ok(filter) =
        DeletableFilter::load(rdb_type, u64::from(kind % 8), &mut Values(value.to_vec().into()), &world)
    {
        exercise_deletable(filter, &world);
    }
}

fn exercise_deletable(mut filter: DeletableFilter, world: &World) {
    if filter.check_whole().is_ok() {
        let added = world.add(&mut filter, 0..40).len() as u64;
        (0..added / 2).for_each(|number| assert!(filter.delete_one(&number.to_le_bytes()).changed));
        filter.compact();
        assert_eq!(world.present(&filter, added / 2..added) as u64, added - added / 2);
        assert!(filter.counts().current_error >= 0.0 && filter.params().buckets() > 0);
    }
    assert_eq!(digest(&World::default().reload(&filter)), digest(&filter));
}
