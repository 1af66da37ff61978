//! The bodies of the fuzz targets. Ordinary tests run them on the saved inputs and on mutations.

use std::cell::Cell;

use bloomline::base::env::Env;
use bloomline::base::error::Result;
use bloomline::base::memory::cost::Cost;
use bloomline::commands::bf::options::Options;
use bloomline::commands::cf::options::CfOptions;
use bloomline::commands::filter::bulk::BulkOptions;
use bloomline::commands::filter::family::AddOptions;
use bloomline::commands::filter::split::Bulk;
use bloomline::sketch::count_min::CountMin;
use bloomline::sketch::filter::Filter;
use bloomline::sketch::filter::bf::BloomFilter;
use bloomline::sketch::filter::bf::blueprint::Blueprint;
use bloomline::sketch::filter::cf::DeletableFilter;
use bloomline::sketch::filter::cf_params::CfParams;
use bloomline::sketch::filter::dump::Dump;
use bloomline::sketch::filter::params::{Format, Params};
use bloomline::sketch::stored::{RdbReader, RdbType, Stored};
use bloomline::sketch::t_digest::TDigest;
use bloomline::sketch::top_k::TopK;

use super::round_trip::{assert_dumps_again, assert_stores_again};
use super::sealing::resealed;
use super::world::{Values, World};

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
    from_chunks(input).into_iter().for_each(exercise);
}

/// As [`chunks`], for a filter that can delete.
pub fn cf_chunks(input: &[u8]) {
    from_chunks(input).into_iter().for_each(exercise_deletable);
}

/// A byte that picks the type and the encoding, then the value.
pub fn rdb(input: &[u8]) {
    from_rdb(input).into_iter().for_each(exercise);
}

/// As [`rdb`], for a filter that can delete.
pub fn cf_rdb(input: &[u8]) {
    from_rdb(input).into_iter().for_each(exercise_deletable);
}

fn from_chunks<F: Dump>(input: &[u8]) -> Option<F> {
    let (guard, mut values) = (Guard::default(), resealed(input));
    let mut filter = F::from_header(&values.bytes().ok()?).and_then(|allocate| allocate(&guard)).ok()?;
    while let (Ok(cursor), Ok(chunk)) = (values.unsigned(), values.bytes()) {
        let _ = filter.load_chunk(cursor, &chunk, &guard);
        let _ = filter.chunk_after(cursor);
    }
    guard.assert_counted(&filter, input);
    Some(filter)
}

fn from_rdb<F: Dump>(input: &[u8]) -> Option<F> {
    let (encoding, value) = input.split_first().map(|(kind, value)| (u64::from(kind % 8), value))?;
    match encoding {
        1 => load(F::RDB_TYPES[0], encoding, resealed(value)),
        _ => load(F::RDB_TYPES[1], encoding, Values(value.to_vec().into())),
    }
}

fn load<T: Stored>(rdb_type: RdbType, encoding: u64, mut values: Values) -> Option<T> {
    let (guard, input) = (Guard::default(), Vec::from(values.0.clone()));
    T::load(rdb_type, encoding, &mut values, &guard).ok().inspect(|value| guard.assert_counted(value, &input))
}

/// Surroundings that add up what would count against `maxmemory`.
#[derive(Default)]
struct Guard(Cell<u64>);

impl Guard {
    /// A value may take memory without asking only in proportion to the input that it came from.
    fn assert_counted(&self, value: &impl Stored, input: &[u8]) {
        let (size, counted) = (value.size(), self.0.get());
        assert!(size <= counted + input.len() as u64 + 512, "{size} bytes, of which {counted} were counted");
    }
}

impl Env for Guard {
    fn now(&self) -> u64 {
        world().now()
    }

    fn admit(&self, extra: Cost, held: u64) -> Result<()> {
        world().admit(extra, held).map(|()| self.0.set(self.0.get() + extra.charged))
    }

    fn is_replay(&self) -> bool {
        false
    }
}

/// A byte that picks a count-min sketch, a top-k list or a t-digest, then the value.
pub fn sketch_rdb(input: &[u8]) {
    /// Whatever loads must take writes and reads, and be saved as it is before and after them.
    fn try_out<T: Stored>(bytes: &[u8], work: impl Fn(&mut T, &World)) {
        let Some(mut value) = load(T::RDB_TYPES[0], 0, Values(bytes.to_vec().into())) else { return };
        assert_stores_again(&value);
        for _ in 0..2 {
            work(&mut value, &world());
            assert_stores_again(&value);
        }
    }
    let items = || [&b""[..], b"a", b"item:1", b"a"].into_iter();
    match input {
        [0, value @ ..] => try_out(value, |sketch: &mut CountMin, _| {
            let mut is_refused = false;
            sketch.increment(items(), &[1, 2, 3, i64::MAX], |estimate| is_refused |= estimate.is_err());
            sketch.query(items(), |estimate| assert!(estimate > 0 || is_refused));
            sketch.increment(items(), &[-1, -3, -i64::MAX, 1], drop);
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
            for inputs in [&[&*digest][..], &[digest, digest]] {
                TDigest::union(digest.compression(), inputs, world).iter().for_each(assert_stores_again);
            }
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
            let size = blueprint.estimate().size;
            if let Ok(filter) = blueprint.build(&world) {
                assert_eq!(filter.size(), size);
                exercise(filter);
            }
        }
    }
    for options in [CfOptions::of_reserve(all()), CfOptions::of_insert(&mut all())].into_iter().flatten() {
        for format in [Format::Native, Format::RedisBloom] {
            let params = options.params(CfParams { format, ..CfParams::DEFAULT });
            if let Ok(filter) = params.and_then(|params| DeletableFilter::create(&params, &world)) {
                exercise_deletable(filter);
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
        assert!(data.starts_with(bulk.first(items.len() / 2).data()));
    }
}

/// Whatever was accepted must work: it keeps what it is given, and after each change it can be stored again.
fn exercise(mut filter: BloomFilter) {
    let world = &world();
    assert_dumps_again(&filter);
    if filter.check_whole().is_err() {
        return;
    }
    let loaded = filter.duplicate(&World::default()).unwrap();
    let added = world.add(&mut filter, 0..40).len();
    assert_eq!(world.present(&filter, 0..added as u64), added);
    assert!((0.0..=1.0).contains(&filter.current_error(world)));
    assert!(filter.probes_after(100) >= filter.counts(world).layers);
    assert_dumps_again(&filter);
    if filter.merge(&[&loaded], world).is_ok() {
        assert_eq!(world.present(&filter, 0..added as u64), added);
        assert_dumps_again(&filter);
    }
    if let Some((time, seconds)) = filter.clock().map(|clock| clock.time()).zip(filter.params().window) {
        // First some of the entries expire, and then all. They are stored both before and after a sweep.
        for (windows, items) in [(1, 30..70), (3, 60..100)] {
            world.now.set((time + windows * 1000 * u64::from(seconds.get())).min(i64::MAX as u64));
            filter.advance(world.now());
            assert_dumps_again(&filter);
            world.add(&mut filter, items);
            assert_dumps_again(&filter);
            filter.tidy();
            assert_stores_again(&filter);
        }
    }
    filter.clear();
    assert_dumps_again(&filter);
}

fn exercise_deletable(mut filter: DeletableFilter) {
    let world = &world();
    assert_dumps_again(&filter);
    if filter.check_whole().is_err() {
        return;
    }
    let added = world.add(&mut filter, 0..40).len() as u64;
    assert_dumps_again(&filter);
    (0..added / 2).for_each(|number| assert!(filter.delete_one(&number.to_le_bytes()).changed));
    filter.compact();
    assert_eq!(world.present(&filter, added / 2..added) as u64, added - added / 2);
    assert!(filter.counts().current_error >= 0.0 && filter.params().buckets() > 0);
    assert_dumps_again(&filter);
    filter.clear();
    assert_dumps_again(&filter);
}
