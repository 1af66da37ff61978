use bloomline::base::error::{Error, Result};
use bloomline::sketch::filter::Filter;
use bloomline::sketch::filter::bf::BloomFilter;
use bloomline::sketch::filter::bf::blueprint::Blueprint;
use bloomline::sketch::filter::dump::{Dump, HEADER_CURSOR};
use bloomline::sketch::filter::params::Params;
use bloomline::sketch::stored::Stored;

use super::{GENERATIONS, native, redisbloom, windowed};
use crate::world::{World, digest};

/// Dumps `source` and loads it, with `between` called before each chunk is read.
pub fn transfer(
    world: &World,
    source: &mut BloomFilter,
    mut between: impl FnMut(&mut BloomFilter),
) -> Result<BloomFilter> {
    let mut copy = Blueprint::decode(&source.header())?.build(world)?;
    let mut cursor = HEADER_CURSOR;
    loop {
        between(source);
        let Some(chunk) = source.chunk_after(cursor)? else { return copy.check_whole().map(|()| copy) };
        copy.load_chunk(chunk.cursor, &chunk.data, world)?;
        cursor = chunk.cursor;
    }
}

#[test]
fn every_kind_comes_back_the_same_from_a_dump_an_rdb_value_and_a_copy() {
    let world = World::default();
    for params in [
        native(0.01, 100),
        native(1e-6, 900_000),
        redisbloom(0.01, 100),
        redisbloom(0.001, 900_000),
        windowed(0.01, 100, 4),
        windowed(0.01, 20_000, 4),
        windowed(GENERATIONS, 100, 4),
    ] {
        for items in [0, 1, 5000] {
            let mut filter = world.create(params);
            for slice in 0..7 {
                world.now.update(|now| now + 1000);
                world.add(&mut filter, slice * items..(slice + 1) * items);
            }
            let dumped = transfer(&world, &mut filter, |_| ()).unwrap();
            for copy in [dumped, world.reload(&filter), filter.duplicate(&world).unwrap()] {
                assert_eq!((digest(&copy), copy.size()), (digest(&filter), filter.size()), "{params:?}");
            }
        }
    }
}

#[test]
fn a_dump_under_writes_holds_what_came_before_and_knows_how_full_it_is() {
    let world = World::default();
    let mut source = world.create(native(0.01, 1_000_000));
    world.add(&mut source, 0..1000);
    let mut rounds = 0..2;
    let copy = transfer(&world, &mut source, |source| {
        if let Some(round) = rounds.next() {
            world.add(source, round * 600_000..(round + 1) * 600_000);
        }
    });
    let copy = copy.unwrap();
    assert_eq!((source.counts(&world).layers, copy.counts(&world).layers), (2, 1));
    assert_eq!(world.present(&copy, 0..1000), 1000);
    assert_eq!(copy.counts(&world).items, 1_000_000);
}

#[test]
fn a_dump_of_bloom_layers_fails_if_the_filter_is_cleared_or_ages_meanwhile() {
    let world = World::default();
    for at_chunk in 0..3 {
        for params in [native(0.01, 100), windowed(GENERATIONS, 100, 4)] {
            let (mut source, mut chunk) = (world.create(params), 0);
            world.add(&mut source, 0..1000);
            let outcome = transfer(&world, &mut source, |source| {
                if chunk == at_chunk {
                    world.now.update(|now| now + 5000);
                    let _ = params.window.is_none() && source.clear();
                    world.add(source, 5000..6000);
                }
                chunk += 1;
            });
            assert!(
                matches!(outcome, Err(Error::DumpOutdated | Error::Damaged(_))),
                "{params:?}, {at_chunk}"
            );
        }
    }
}

#[test]
fn a_windows_dump_survives_clearing_and_ageing() {
    let world = World::default();
    for (capacity, cleared) in [(100, false), (100, true), (200_000, false), (200_000, true)] {
        for at_chunk in 0..2 {
            let (mut source, mut chunk) = (world.create(windowed(1e-9, capacity, 4)), 0);
            world.add(&mut source, 0..capacity);
            let copy = transfer(&world, &mut source, |source| {
                if chunk == at_chunk {
                    world.now.update(|now| now + if cleared { 0 } else { 5000 });
                    assert!(!cleared || source.clear());
                    world.add(source, 1 << 30..(1 << 30) + 50);
                }
                chunk += 1;
            });
            let mut copy = copy.unwrap_or_else(|error| panic!("{capacity}, {cleared}, {at_chunk}: {error}"));
            if at_chunk == 0 {
                assert_eq!(digest(&copy), digest(&source));
            }
            assert!(cleared || world.present(&copy, 0..capacity) == 0);
            world.add(&mut copy, 0..100);
            assert_eq!(world.present(&world.reload(&copy), 0..100), 100);
        }
    }
}

#[test]
fn any_flipped_bit_of_a_native_dump_is_noticed() {
    let world = World::default();
    let mut source = world.create(Params { seed: Some(1), ..native(0.01, 100) });
    world.add(&mut source, 0..50);
    let flips = |data: &[u8]| {
        let flip = |bit: usize| {
            data.iter().enumerate().map(move |(at, byte)| byte ^ (u8::from(at == bit / 8) << (bit % 8)))
        };
        (0..data.len() * 8).map(|bit| flip(bit).collect::<Vec<_>>()).collect::<Vec<_>>()
    };
    assert!(flips(&source.header()).iter().all(|header| Blueprint::decode(header).is_err()));
    let mut copy = Blueprint::decode(&source.header()).unwrap().build(&world).unwrap();
    let chunk = source.chunks().next().unwrap();
    assert!(flips(&chunk.data).iter().all(|data| copy.load_chunk(chunk.cursor, data, &world).is_err()));
    assert_eq!(copy.check_whole(), Err(Error::HalfLoaded { family: "BF", cursor: HEADER_CURSOR }));
}

#[test]
fn a_redisbloom_dump_under_writes_is_recounted_so_that_it_keeps_its_rate() {
    let world = World::default();
    let mut source = world.create(redisbloom(0.01, 100_000));
    world.add(&mut source, 0..50_000);
    let copy = transfer(&world, &mut source, |source| _ = world.add(source, 50_000..99_000)).unwrap();
    assert!(copy.counts(&world).items.abs_diff(99_000) < 1000);
}
