use bloomline::base::error::Error;
use bloomline::sketch::filter::Filter;
use bloomline::sketch::filter::batch::Answers;
use bloomline::sketch::filter::cf::DeletableFilter;
use bloomline::sketch::filter::cf_params::CfParams;
use bloomline::sketch::filter::params::Params;

use super::{native, redisbloom, windowed};
use crate::world::{World, digest};

#[test]
fn a_batch_gives_the_answers_and_bits_of_one_item_at_a_time() {
    let world = World::default();
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (error, capacity) = ([0.25, 0.01, 1e-7][random.usize(..3)], random.u64(1..300));
        let params = match seed % 3 {
            0 => Params { scaling: random.u8(..4) > 0, ..native(error, capacity) },
            1 => Params { scaling: random.u8(..4) > 0, ..redisbloom(error, capacity) },
            _ => windowed(error, capacity, 4),
        };
        let params = Params { expansion: random.u16(1..4), ..params };
        let (mut batched, mut single) = (world.create(params), world.create(params));
        for _ in 0..4 {
            world.now.update(|now| now + random.u64(..2000));
            let numbers: Vec<_> = (0..random.usize(1..600)).map(|_| random.u64(..700)).collect();
            let one_by_one = numbers.iter().map_while(|&number| {
                single
                    .try_add_one(&number.to_le_bytes())
                    .or_else(|| world.add(&mut single, [number]).first().copied())
            });
            assert_eq!(
                one_by_one.collect::<Answers>(),
                world.add(&mut batched, numbers.clone()),
                "{params:?}"
            );
            assert_eq!(digest(&batched), digest(&single), "{params:?}");
            for len in [1, 10, 65, 900] {
                let singly =
                    (0..len).filter(|number: &u64| single.contains_one(&number.to_le_bytes(), &world));
                assert_eq!(world.present(&batched, 0..len), singly.count(), "{params:?}");
            }
        }
    }
}

#[test]
fn growth_ends_at_the_layer_limit_with_every_item_kept() {
    let world = World::default();
    // RedisBloom 8.8.0 stops at 1,067 layers with these parameters.
    for (params, layers) in [(native(0.01, 1), 2048), (redisbloom(0.01, 1), 1067)] {
        let mut filter = world.create(Params { expansion: 1, ..params });
        let added = world.add(&mut filter, 0..9000).len();
        assert_eq!(filter.counts(&world).layers, layers);
        assert_eq!(world.present(&world.reload(&filter), 0..added as u64), added);
        let refused =
            filter.add([&(added as u64).to_le_bytes()[..]].into_iter(), &mut Answers::new(), &world);
        assert_eq!((refused.changed, refused.error), (false, Some(Error::TooManyLayers(layers))));
    }
}

#[test]
fn a_refused_growth_step_keeps_the_items_before_it() {
    let world = World { memory: 10_000, ..World::default() };
    let mut filter = world.create(native(0.01, 100));
    let added = world.add(&mut filter, 0..10_000).len();
    assert_eq!((filter.counts(&world).items, filter.counts(&world).layers), (3100, 5));
    assert_eq!(world.present(&filter, 0..added as u64), added);
}

/// A batch is not written in its order, so a refusal has to undo the items that went ahead.
#[test]
fn a_batch_that_is_refused_midway_leaves_just_the_items_before_the_refusal() {
    fn check(mut filter: impl Filter, memory: u64) {
        let tight = World { memory, ..World::default() };
        let taken = tight.add(&mut filter, 0..50_000).len();
        assert!(taken < 50_000);
        assert_eq!(
            (tight.present(&filter, 0..taken as u64), tight.present(&filter, 0..50_000)),
            (taken, taken)
        );
    }
    for memory in (20_000..200_000).step_by(9000) {
        let (world, seed) = (World::default(), Some(memory));
        let params = CfParams { capacity: 50_000, error: 1e-10, seed, ..CfParams::DEFAULT };
        check(DeletableFilter::create(&params, &world).unwrap(), memory);
        let window = std::num::NonZeroU32::new(60);
        check(world.create(Params { capacity: 300, error: 1e-10, seed, window, ..Params::DEFAULT }), memory);
    }
}
