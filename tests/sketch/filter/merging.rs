use std::ops::Range;

use bloomline::base::error::Error;
use bloomline::sketch::filter::bf::BloomFilter;
use bloomline::sketch::filter::params::Params;

use super::{GENERATIONS, native, strangers, windowed};
use crate::support::allowed;
use crate::world::{World, digest};

fn filled(world: &World, params: Params, numbers: Range<u64>) -> BloomFilter {
    let mut filter = world.create(params);
    world.add(&mut filter, numbers);
    filter
}

#[test]
fn a_union_holds_every_item_keeps_the_rate_and_counts_shared_items_once() {
    let world = World::default();
    for (error, scaling) in [(0.1, false), (0.01, true), (0.01, false), (1e-4, true)] {
        let params = Params { scaling, ..native(error, 90_000) };
        let parts =
            [0..40_000, 20_000..70_000, 60_000..90_000].map(|numbers| filled(&world, params, numbers));
        let mut union = world.create(params);
        assert_eq!(union.merge(&parts.each_ref(), &world), Ok(true));
        assert_eq!(world.present(&union, 0..90_000), 90_000);
        assert!(world.present(&union, strangers(2_000_000)) <= allowed(error, 2_000_000));
        assert!(union.counts(&world).items.abs_diff(90_000) < 900, "{params:?}");
        assert_eq!(union.merge(&parts.each_ref(), &world), Ok(false));
    }
}

#[test]
fn whatever_merges_keeps_its_rate_and_whatever_does_not_is_unchanged() {
    let world = World::default();
    let (mut merged, mut refused) = (0, 0);
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let capacity = [50, 1000, 20_000][random.usize(..3)];
        let params = Params { scaling: false, seed: Some(seed), ..native(0.01, capacity) };
        let (half, total) = (capacity / 2, random.u64(capacity * 9 / 10..capacity * 12 / 10));
        let (mut target, source) = (filled(&world, params, 0..half), filled(&world, params, half / 2..total));
        let before = digest(&target);
        if let Err(error) = target.merge(&[&source], &world) {
            assert!(
                matches!(error, Error::MergeOverflow { .. }) && total > capacity,
                "{total} in {capacity}"
            );
            assert_eq!(digest(&target), before);
            refused += 1;
        } else {
            assert!(
                world.present(&target, strangers(50_000)) <= allowed(0.01, 50_000),
                "{total} in {capacity}"
            );
            merged += 1;
        }
    }
    assert!(merged > 50 && refused > 50, "{merged}, {refused}");
}

#[test]
fn a_grown_filter_merges_with_its_own_past_but_not_with_a_stranger() {
    let world = World::default();
    let params = native(0.01, 100);
    let (mut early, late) = (filled(&world, params, 0..250), filled(&world, params, 0..5000));
    assert_eq!(early.merge(&[&late], &world), Ok(true));
    assert_eq!((world.present(&early, 0..5000), early.counts(&world)), (5000, late.counts(&world)));
    let stranger = filled(&world, params, 9000..9300);
    assert!(matches!(early.merge(&[&stranger], &world), Err(Error::MergeOverflow { capacity: 100, .. })));
}

#[test]
fn merged_windows_forget_each_item_when_its_own_filter_would_have() {
    let world = World::default();
    let params = windowed(1e-6, 4000, 100);
    let old = filled(&world, params, 0..500);
    world.now.update(|now| now + 50_000);
    let (mut target, other) = (filled(&world, params, 500..900), filled(&world, params, 800..1300));
    assert_eq!(target.merge(&[&old, &other], &world), Ok(true));
    assert!(target.counts(&world).items.abs_diff(1300) < 20);
    for (wait, present) in [(50_000, 1300), (25_000, 800), (50_000, 0)] {
        world.now.update(|now| now + wait);
        assert_eq!(world.present(&world.reload(&target), 0..1300), present);
    }
}

#[test]
fn windows_merge_exactly_up_to_a_quarter_over_their_capacity_and_never_expire_a_live_item() {
    for capacity in [200, 20_000] {
        let (world, params, most) = (World::default(), windowed(1e-9, capacity, 100), capacity * 5 / 4);
        let mut ours = filled(&world, params, 0..capacity);
        world.now.update(|now| now + 150_000);
        let ahead = world.create(params);
        world.now.update(|now| now - 150_000);
        assert_eq!(ours.merge(&[&ahead], &world), Err(Error::MergeAhead));
        assert_eq!(ours.merge(&[&filled(&world, params, capacity / 2..most)], &world), Ok(true));
        assert_eq!(digest(&ours), digest(&filled(&world, params, 0..most)));
        let theirs = filled(&world, params, most..most + capacity / 3);
        assert!(matches!(ours.merge(&[&theirs], &world), Err(Error::MergeOverflow { .. })));
        assert_eq!(digest(&ours), digest(&filled(&world, params, 0..most)));
        world.now.update(|now| now + 150_000);
        assert_eq!((ours.merge(&[&theirs], &world), ours.counts(&world).items), (Ok(true), 0));
    }
}

#[test]
fn generations_merge_as_of_the_clock_and_never_expire_a_live_item() {
    let world = World::default();
    let params = windowed(GENERATIONS, 1000, 100);
    let (mut ours, theirs) = (filled(&world, params, 0..250), filled(&world, params, 250..500));
    world.now.update(|now| now + 150_000);
    let ahead = world.create(params);
    world.now.update(|now| now - 150_000);
    assert_eq!(ours.merge(&[&ahead], &world), Err(Error::MergeAhead));
    assert!(matches!(ours.merge(&[&theirs], &world), Err(Error::MergeOverflow { .. })));
    assert_eq!(world.present(&ours, 0..250), 250);
    world.now.update(|now| now + 150_000);
    assert_eq!((ours.merge(&[&theirs], &world), ours.counts(&world).layers), (Ok(true), 0));
}

#[test]
fn merging_one_window_again_and_again_counts_renewed_items_once() {
    let world = World::default();
    let params = windowed(1e-6, 40_000, 100);
    let (mut target, mut source) = (world.create(params), world.create(params));
    for _ in 0..8 {
        world.add(&mut source, 0..5000);
        target.merge(&[&source], &world).unwrap();
        assert_eq!(target.counts(&world).items, 5000);
        world.now.update(|now| now + 25_000);
    }
}
