use bloomline::base::env::Env;
use bloomline::sketch::stored::Stored;

use super::{GENERATIONS, strangers, windowed};
use crate::support::allowed;
use crate::world::{World, digest};

const WEEK: u64 = 7 * 86_400 * 1000;

#[test]
fn an_item_stays_for_the_window_and_is_gone_by_a_quarter_more() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..300 {
        let (world, seconds) = (World::default(), [1, 7, 3600, u32::MAX][random.usize(..4)]);
        let mut filter = world.create(windowed([1e-9, GENERATIONS][random.usize(..2)], 100, seconds));
        let window = u64::from(seconds) * 1000;
        let added = world.now() + random.u64(..2 * window);
        world.now.set(added);
        assert_eq!(world.add(&mut filter, [1])[..], [true]);
        for (time, present) in [(added + window, 1), (added + window + window / 4, 0)] {
            world.now.set(time);
            assert_eq!(world.present(&filter, [1]), present, "without writes");
            world.add(&mut filter, [2]);
            assert_eq!(world.present(&filter, [1]), present, "after a write");
        }
    }
}

#[test]
fn adding_again_renews_an_item_answers_no_and_counts_it_once() {
    let world = World::default();
    let mut filter = world.create(windowed(1e-6, 1000, 100));
    assert!(world.add(&mut filter, 0..200).iter().all(|&new| new));
    for _ in 0..50 {
        world.now.update(|now| now + 37_000);
        assert!(world.add(&mut filter, 0..200).iter().all(|&new| !new));
        assert_eq!(filter.counts(&world).items, 200);
    }
}

#[test]
fn a_steady_flow_stays_under_twenty_bits_an_item_and_within_the_rate_for_a_year() {
    for capacity in [10_000, 100_000] {
        let world = World::default();
        let mut filter = world.create(windowed(0.01, capacity, (WEEK / 1000) as u32));
        let (step, mut wrong) = (capacity / 50, 0);
        for tick in 0..50 * 52 {
            world.now.update(|now| now + WEEK / 50);
            world.add(&mut filter, tick * step..(tick + 1) * step);
            assert!(filter.size() * 8 <= 20 * capacity, "{} bytes at tick {tick}", filter.size());
            if tick % 26 == 25 {
                let members = tick.saturating_sub(50) * step..(tick + 1) * step;
                assert_eq!(world.present(&filter, members.clone()), members.count());
                wrong += world.present(&filter, strangers(10_000));
            }
        }
        assert!(wrong <= allowed(0.01, 1_000_000), "{wrong}");
    }
}

#[test]
fn bursts_keep_the_rate_and_their_memory_comes_back() {
    let world = World::default();
    let mut filter = world.create(windowed(0.01, 10_000, 100));
    let size = filter.size();
    for slice in 0..5 {
        world.now.update(|now| now + 25_000);
        world.add(&mut filter, slice * 200_000..(slice + 1) * 200_000);
    }
    assert_eq!(world.present(&filter, 0..1_000_000), 1_000_000);
    assert!(world.present(&filter, strangers(500_000)) <= allowed(0.01, 500_000));
    assert_eq!(filter.wake_time(), Some(world.now() + 25_000));
    world.now.update(|now| now + 125_000);
    world.add(&mut filter, [1]);
    assert!(filter.is_untidy());
    while filter.is_untidy() {
        filter.tidy();
    }
    let mut fresh = world.create(filter.params());
    assert_eq!(fresh.size(), size);
    world.add(&mut fresh, [1]);
    assert_eq!((filter.size(), digest(&filter)), (fresh.size(), digest(&fresh)));
}

#[test]
fn generations_give_a_bursts_memory_back_at_the_next_write() {
    let world = World::default();
    let mut filter = world.create(windowed(GENERATIONS, 10_000, 100));
    let size = filter.size();
    for slice in 0..5 {
        world.now.update(|now| now + 25_000);
        world.add(&mut filter, slice * 20_000..(slice + 1) * 20_000);
    }
    assert_eq!(world.present(&filter, 0..100_000), 100_000);
    assert_eq!(filter.wake_time(), Some(world.now() + 25_000));
    world.now.update(|now| now + 125_000);
    world.add(&mut filter, [1]);
    assert_eq!(filter.size(), size);
}

#[test]
fn reads_change_nothing_and_a_clock_that_steps_back_loses_nothing() {
    let world = World::default();
    let mut filter = world.create(windowed(1e-6, 1000, 100));
    let start = world.now();
    world.add(&mut filter, 0..100);
    let before = digest(&filter);
    world.now.set(start + WEEK);
    assert_eq!((world.present(&filter, 0..100), filter.counts(&world).items), (0, 0));
    assert_eq!(digest(&filter), before);

    world.now.set(start - WEEK);
    world.add(&mut filter, 100..200);
    for time in [start - WEEK, start - WEEK + 100_000, start, start + 100_000] {
        world.now.set(time);
        world.add(&mut filter, [time]);
        assert_eq!(world.present(&filter, 0..200), 200);
    }
}
