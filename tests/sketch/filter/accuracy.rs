use bloomline::sketch::filter::bf::blueprint::Blueprint;
use bloomline::sketch::filter::params::Params;
use bloomline::sketch::stored::Stored;

use super::{native, redisbloom, strangers};
use crate::support::allowed;
use crate::world::World;

/// Fills filters of `pooled` seeds with `items` each, and checks both promises.
fn check(params: Params, items: u64, pooled: u64) {
    let (world, probes) =
        (World::default(), ((300.0 / params.error) as usize).min(4_000_000) / pooled as usize);
    let mut wrong = 0;
    for seed in 0..pooled {
        let mut filter = world.create(Params { seed: Some(seed), ..params });
        let added = world.add(&mut filter, 0..items).len();
        assert!(added as u64 >= items.min(params.capacity), "{params:?}");
        assert_eq!(world.present(&filter, 0..added as u64), added, "{params:?}");
        assert!(filter.current_error(&world) <= params.error, "{params:?}");
        wrong += world.present(&filter, strangers(probes));
    }
    assert!(wrong <= allowed(params.error, probes * pooled as usize), "{params:?}, {items} items: {wrong}");
}

#[test]
fn a_full_nonscaling_filter_keeps_its_rate_at_every_capacity() {
    for error in [0.9, 0.25, 0.1, 0.03, 0.01, 0.004, 0.001, 1e-4, 1e-5] {
        for capacity in [1, 2, 10, 47, 100, 1000, 30_000, 1_000_000] {
            let pooled = if capacity < 30_000 { 20 } else { 1 };
            check(Params { scaling: false, ..native(error, capacity) }, 2 * capacity, pooled);
        }
    }
}

#[test]
fn a_chain_keeps_its_rate_at_every_expansion_and_depth() {
    for error in [0.2, 0.01, 0.001] {
        for (capacity, expansion, items) in [
            (1, 2, 70_000),
            (100, 2, 102_300),
            (1000, 1, 60_000),
            (1, 1, 300),
            (10, 4, 13_650),
            (3, 100, 30_303),
        ] {
            check(Params { expansion, ..native(error, capacity) }, items, 3);
        }
    }
}

#[test]
fn small_filters_have_no_floor_under_their_rate() {
    check(native(1e-6, 100), 100, 20);
    check(native(1e-24, 10), 1000, 2);
}

#[test]
fn each_small_filter_keeps_its_rate_and_not_only_their_mean() {
    let world = World::default();
    // These capacities fill their last line almost exactly, so rounding gives no slack.
    for capacity in [96, 143, 195, 970] {
        for seed in 0..60 {
            let mut filter =
                world.create(Params { scaling: false, seed: Some(seed), ..native(0.01, capacity) });
            world.add(&mut filter, 0..2 * capacity);
            assert!(world.present(&filter, strangers(50_000)) <= allowed(0.01, 50_000), "{capacity}, {seed}");
        }
    }
}

#[test]
fn the_current_error_is_what_lookups_find() {
    let world = World::default();
    for (params, items) in [
        (native(0.01, 200_000), 150_000),
        (native(0.01, 50_000), 350_000),
        (redisbloom(0.01, 100_000), 100_000),
    ] {
        let mut filter = world.create(params);
        assert_eq!(filter.current_error(&world), 0.0);
        world.add(&mut filter, 0..items);
        let measured = world.present(&filter, strangers(4_000_000)) as f64 / 4e6;
        assert!((filter.current_error(&world) / measured - 1.0).abs() < 0.08, "{params:?}: {measured}");
    }
}

#[test]
fn sizes_stay_close_to_redisblooms() {
    let world = World::default();
    // The last two figures are RedisBloom 8.8.0's size and the most that ours may be over it.
    for (params, items, theirs, ratio) in [
        (native(0.03, 10_000), 0, 11_024, 1.03),
        (native(0.01, 10_000), 0, 13_888, 1.03),
        (native(1e-4, 1_000_000), 0, 2_576_704, 1.03),
        (Params { scaling: false, ..native(0.01, 1_000_000) }, 0, 1_198_232, 1.05),
        (Params { scaling: false, ..native(1e-4, 1_000_000) }, 0, 2_396_368, 1.05),
        (native(0.01, 100_000), 700_000, 1_145_504, 1.15),
        (native(0.01, 100), 3_000_000, 12_199_968, 0.80),
    ] {
        let mut filter = world.create(params);
        world.add(&mut filter, 0..items);
        assert!(filter.size() as f64 <= f64::from(theirs) * ratio, "{params:?}: {}", filter.size());
    }
    assert!(world.create(Params::DEFAULT).size() <= 248);
    assert!(Blueprint::new(native(0.01, 5_000_000_000), &world).unwrap().estimate().size < 7_200_000_000);
}
