//! Windows against an exact map from each item to the slice of its last add.

use std::collections::BTreeMap;

use bloomline::base::env::Env;
use bloomline::base::error::Error;
use bloomline::sketch::filter::bf::BloomFilter;
use bloomline::sketch::stored::Stored;

use super::dumps::transfer;
use super::{strangers, windowed};
use crate::support::{allowed, rounds};
use crate::world::{World, digest};

const SLICE_MS: u64 = 1000;
/// At this rate no two items of a run share an entry, so every answer and count is exact.
const EXACT: f64 = 1e-11;

/// With the slices of the adds that a later slice renewed.
#[derive(Clone, Default)]
struct Model(BTreeMap<u64, u64>, Vec<u64>);

impl Model {
    /// The items that are live at the world's time, or those that are not.
    fn items(&self, world: &World, live: bool) -> Vec<u64> {
        self.0.keys().copied().filter(|item| self.is_live(world, *item) == live).collect()
    }

    fn is_live(&self, world: &World, item: u64) -> bool {
        self.0.get(&item).is_some_and(|slice| slice + 4 >= world.now() / SLICE_MS)
    }

    /// Returns whether the item was absent.
    fn add(&mut self, world: &World, item: u64) -> bool {
        let new = !self.is_live(world, item);
        let slice = world.now() / SLICE_MS;
        self.1.extend(self.0.insert(item, slice).filter(|last| *last < slice));
        new
    }

    fn check(&self, world: &World, filter: &BloomFilter, place: &str) {
        let (live, error) = (self.items(world, true), filter.params().error);
        assert_eq!(world.present(filter, live.iter().copied()), live.len(), "{place}");
        let (dead, counted) = (self.items(world, false), filter.counts(world).items as usize);
        assert!(
            world.present(filter, dead.iter().copied()) <= allowed(error, dead.len().max(2000)),
            "{place}"
        );
        assert!(world.present(filter, strangers(4000)) <= allowed(error, 4000), "{place}");
        // Past its first layer, a window may keep an item's older entry until that expires.
        let renewed = self.1.iter().filter(|slice| *slice + 4 >= world.now() / SLICE_MS).count();
        let most = live.len() + if filter.counts(world).layers > 1 { renewed } else { 0 };
        assert!(counted <= most, "{place}: {counted} of {most}");
        assert!(filter.current_error(world) <= error, "{place}");
        assert!(error > EXACT || counted >= live.len(), "{place}");
    }
}

/// Only the second twin is tidied and reloaded, as a replica might be. Its digest must not show that.
fn run(seed: u64, error: f64, capacity: u64) {
    let (world, mut random) = (World::default(), fastrand::Rng::with_seed(seed));
    let (params, mut model, mut next) = (windowed(error, capacity, 4), Model::default(), 0);
    let mut twins = [world.create(params), world.create(params)];
    for step in 0..120 {
        let action = random.u8(..16);
        let place = format!("seed {seed}, rate {error}, capacity {capacity}, step {step}, action {action}");
        match action {
            0..=6 => {
                let count = random.u64(1..=if action == 0 { 4 * capacity } else { capacity.div_ceil(4) });
                let first = if action < 4 { next } else { next - random.u64(..=next.min(2 * capacity)) };
                next = next.max(first + count);
                let new: Vec<_> = (first..first + count).map(|item| model.add(&world, item)).collect();
                let answers = twins.each_mut().map(|twin| world.add(twin, first..first + count));
                assert!(answers[0] == answers[1] && answers[0].len() == new.len(), "{place}");
                assert!(answers[0].iter().zip(&new).all(|(said, is)| said <= is), "{place}");
                assert!(error > EXACT || answers[0][..] == new, "{place}");
            }
            7..=10 => {
                let most = [1, 2, 2, 10][random.usize(..4)] * SLICE_MS;
                world.now.update(|now| now + random.u64(..most));
                if random.bool() {
                    twins.iter_mut().for_each(|twin| _ = twin.advance(world.now()));
                }
            }
            11 | 12 => (0..random.u32(1..40)).for_each(|_| twins[1].tidy()),
            13 => twins[1] = world.reload(&twins[1]),
            14 => {
                let (mut other, count) = (world.create(params), random.u64(1..=capacity.div_ceil(3)));
                world.add(&mut other, next..next + count);
                let before = digest(&twins[0]);
                let outcomes = twins.each_mut().map(|twin| twin.merge(&[&other], &world));
                assert_eq!(outcomes[0], outcomes[1], "{place}");
                match &outcomes[0] {
                    Ok(_) => (next..next + count).for_each(|item| _ = model.add(&world, item)),
                    Err(error) => {
                        assert!(matches!(error, Error::MergeOverflow { .. }), "{place}");
                        assert!(model.items(&world, true).len() as u64 + count > capacity * 5 / 4, "{place}");
                        assert_eq!(digest(&twins[0]), before, "{place}");
                    }
                }
                next += count;
            }
            _ => {
                // The copy holds what was live before the dump began and is still live at its end.
                let (before, [plain, tidied]) = (model.clone(), &mut twins);
                let copy = transfer(&world, tidied, |source| {
                    world.now.update(|now| now + random.u64(..2 * SLICE_MS));
                    let numbers = next..next + capacity.div_ceil(8);
                    numbers.clone().for_each(|item| _ = model.add(&world, item));
                    world.add(source, numbers.clone());
                    world.add(plain, numbers.clone());
                    (0..random.u32(..40)).for_each(|_| source.tidy());
                    next = numbers.end;
                });
                let (copy, live) = (copy.expect(&place), before.items(&world, true));
                assert_eq!(world.present(&copy, live.iter().copied()), live.len(), "{place}");
                assert!(error > EXACT || world.present(&copy, model.items(&world, false)) == 0, "{place}");
            }
        }
        assert_eq!(digest(&twins[0]), digest(&twins[1]), "{place}");
        if step % 4 == 3 {
            twins.iter().for_each(|twin| model.check(&world, twin, &place));
            assert_eq!(digest(&world.reload(&twins[0])), digest(&twins[0]), "{place}");
        }
    }
}

#[test]
fn small_windows_follow_the_model() {
    for seed in 0..rounds(40, 2000) {
        run(seed, [EXACT, 0.01][seed as usize % 2], [1, 7, 60, 200, 500][seed as usize % 5]);
    }
}

#[test]
fn large_windows_follow_the_model() {
    for seed in 0..rounds(4, 200) {
        run(seed, [EXACT, 0.01][seed as usize % 2], [5000, 5000, 2000, 12_000][seed as usize % 4]);
    }
}

#[test]
fn a_dump_of_many_chunks_keeps_the_live_items_of_a_window_that_ages_meanwhile() {
    let (world, mut model) = (World::default(), Model::default());
    let (mut source, mut next) = (world.create(windowed(EXACT, 160_000, 4)), 0);
    let mut write = |source: &mut BloomFilter, model: &mut Model, wait: u64, count: u64| {
        world.now.update(|now| now + wait);
        (next..next + count).for_each(|item| _ = model.add(&world, item));
        world.add(source, next..next + count);
        (0..20).for_each(|_| source.tidy());
        next += count;
    };
    (0..5).for_each(|_| write(&mut source, &mut model, SLICE_MS, 50_000));
    let (before, mut chunks) = (model.clone(), 0);
    let copy = transfer(&world, &mut source, |source| {
        write(source, &mut model, SLICE_MS / 3, 10_000);
        chunks += 1;
    });
    let (copy, live) = (copy.unwrap(), before.items(&world, true));
    assert!(chunks > 4 && (1..250_000).contains(&live.len()), "{chunks} chunks, {} items", live.len());
    assert_eq!(world.present(&copy, live.iter().copied()), live.len());
    assert_eq!(world.present(&copy, model.items(&world, false)), 0);
    assert_eq!(digest(&world.reload(&copy)), digest(&copy));
}

#[test]
fn a_large_window_takes_at_most_eighteen_and_a_half_bits_an_item_under_a_steady_flow() {
    for (capacity, tidied) in [(100_000, false), (1_000_000, false), (1_000_000, true)] {
        let (world, step) = (World::default(), capacity / 20);
        let mut filter = world.create(windowed(0.01, capacity, 4));
        for tick in 0..80 {
            world.now.update(|now| now + SLICE_MS / 5);
            world.add(&mut filter, tick * step..(tick + 1) * step);
            let bits = (filter.size() * 8) as f64 / capacity as f64;
            assert!(bits <= 18.5, "{bits} bits an item at tick {tick} for {capacity}, tidied: {tidied}");
            while tidied && filter.is_untidy() {
                filter.tidy();
            }
        }
        assert_eq!(filter.growths(), 0);
    }
}

#[test]
fn renewals_take_no_room() {
    for capacity in [200, 50_000] {
        let world = World::default();
        let mut filter = world.create(windowed(0.01, capacity, 4));
        world.add(&mut filter, 0..capacity);
        let (size, counts) = (filter.size(), filter.counts(&world));
        for round in 0..30 {
            world.now.update(|now| now + (1 + round % 4) * SLICE_MS);
            assert!(world.add(&mut filter, 0..capacity).iter().all(|&new| !new));
            assert!(filter.size() <= size, "{} bytes after {size}", filter.size());
            assert_eq!(filter.counts(&world), counts);
        }
    }
}

/// A burst's items meet the entries of a full layer by chance. That must not keep those entries alive
/// so often that expired items are present at more than the rate.
#[test]
fn a_burst_does_not_keep_earlier_items_past_their_window() {
    let still_present = [1, 4, 20, 100].map(|times| {
        let world = World::default();
        let mut filter = world.create(windowed(0.01, 10_000, 4));
        world.add(&mut filter, 0..10_000);
        world.now.update(|now| now + 2 * SLICE_MS);
        world.add(&mut filter, 10_000..10_000 * (times + 1));
        world.now.update(|now| now + 3 * SLICE_MS);
        world.present(&filter, 0..10_000)
    });
    assert!(still_present.iter().all(|&count| count <= allowed(0.01, 10_000)), "{still_present:?} of 10,000");
}
