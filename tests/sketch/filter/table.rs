//! The native filter that can delete, against an exact multiset.

use std::collections::HashMap;

use bloomline::sketch::filter::Filter;
use bloomline::sketch::filter::batch::AddMode;
use bloomline::sketch::filter::cf::DeletableFilter;
use bloomline::sketch::filter::cf_params::CfParams;
use bloomline::sketch::filter::dump::{Dump, HEADER_CURSOR};
use bloomline::sketch::stored::Stored;

use super::strangers;
use crate::support::allowed;
use crate::world::{World, digest};

fn create(error: f64, capacity: u64, seed: u64) -> DeletableFilter {
    let params = CfParams { error, capacity, seed: Some(seed), ..CfParams::DEFAULT };
    DeletableFilter::create(&params, &World::default()).unwrap()
}

/// Deletes in batches, and returns how many were found.
fn delete(filter: &mut DeletableFilter, numbers: impl IntoIterator<Item = u64>) -> usize {
    let items: Vec<_> = numbers.into_iter().map(u64::to_le_bytes).collect();
    let batch = |items: &[[u8; 8]]| {
        let mut deleted = vec![false; items.len()];
        filter.delete_batch(&Vec::from_iter(items.iter().map(|item| &item[..])), &mut deleted);
        deleted.iter().filter(|&&deleted| deleted).count()
    };
    items.chunks(256).map(batch).sum()
}

#[test]
fn no_member_is_lost_and_batches_equal_single_calls_under_random_adds_and_deletes() {
    let world = World::default();
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        // A loose rate makes many items share a number, which is when a wrong deletion would show.
        let (error, capacity) = ([0.25, 0.05, 1e-4, 1e-12][seed as usize % 4], random.u64(4..200));
        let (mut batched, mut single) = (create(error, capacity, seed), create(error, capacity, seed));
        let (mut members, universe) = (Vec::new(), [50, 3000, 1 << 40][random.usize(..3)]);
        for round in 0..60 {
            let count = random.usize(1..700);
            if random.u8(..10) < if round < 35 { 7 } else { 2 } {
                let numbers: Vec<_> = (0..count).map(|_| random.u64(..universe)).collect();
                assert_eq!(world.add(&mut batched, numbers.clone()).len(), count);
                numbers
                    .iter()
                    .for_each(|number| assert!(single.add_one(&number.to_le_bytes(), 1, &world).changed));
                members.extend(numbers);
            } else {
                random.shuffle(&mut members);
                let gone = members.split_off(members.len().saturating_sub(count));
                assert_eq!(delete(&mut batched, gone.clone()), gone.len());
                gone.iter().for_each(|number| assert!(single.delete_one(&number.to_le_bytes()).changed));
            }
            assert_eq!(world.present(&batched, members.clone()), members.len(), "seed {seed}");
            assert_eq!((batched.counts().items, digest(&batched)), (members.len() as u64, digest(&single)));
            assert!(batched.counts().current_error <= error);
        }
        let copy = world.reload(&batched);
        assert_eq!(
            (digest(&copy), copy.size(), copy.counts()),
            (digest(&batched), batched.size(), batched.counts())
        );
        let mut copies = HashMap::new();
        members.iter().for_each(|&number| *copies.entry(number).or_insert(0) += 1);
        assert!(copies.iter().all(|(number, &copies)| copy.count(&number.to_le_bytes()) >= copies));
        assert_eq!(delete(&mut batched, members.clone()), members.len());
        assert_eq!(
            batched.size(),
            create(error, capacity, seed).size(),
            "an emptied filter is as small as a new one"
        );
    }
}

#[test]
fn the_rate_holds_when_full_when_grown_and_under_churn() {
    let world = World::default();
    for (error, capacity, items) in
        [(0.01, 200_000, 200_000), (0.01, 4, 279_620), (0.2, 1000, 17_000), (1e-4, 100, 27_300)]
    {
        let mut filter = create(error, capacity, 1);
        world.add(&mut filter, 0..items);
        for turn in 0..20 {
            let step = items / 10;
            delete(&mut filter, turn * step..(turn + 1) * step);
            world.add(&mut filter, items + turn * step..items + (turn + 1) * step);
        }
        let wrong = world.present(&filter, strangers(2_000_000));
        assert!(wrong <= allowed(error, 2_000_000), "{error}, {capacity}: {wrong}");
        let expected = filter.counts().current_error * 2e6;
        assert!(wrong as f64 <= expected + 4.0 * expected.sqrt() && wrong as f64 >= 0.75 * expected);
    }
}

#[test]
fn a_dump_under_adds_and_deletes_holds_what_stayed_throughout() {
    let world = World::default();
    let mut source = create(0.2, 100, 3);
    world.add(&mut source, 0..1_200_000);
    let mut copy = DeletableFilter::from_header(&source.header()).unwrap()(&world).unwrap();
    let (mut cursor, mut turn) = (HEADER_CURSOR, 0);
    while let Some(chunk) = source.chunk_after(cursor).unwrap() {
        assert_eq!(copy.load_chunk(chunk.cursor, &chunk.data, &world), Ok(true));
        cursor = chunk.cursor;
        // Only even numbers stay.
        delete(
            &mut source,
            (turn * 100_000..(turn + 1) * 100_000).filter(|number| number % 2 == 1 && *number < 1_200_000),
        );
        world.add(&mut source, (2 << 40) + turn * 20_000..(2 << 40) + (turn + 1) * 20_000);
        turn += 1;
    }
    assert!(turn > 5 && copy.check_whole().is_ok());
    assert_eq!(world.present(&copy, (0..1_200_000).step_by(2)), 600_000);
}

#[test]
fn a_refusal_for_memory_changes_nothing_but_the_items_before_it() {
    let (tight, roomy) = (World { memory: 20_000, ..World::default() }, World::default());
    let (mut refused, mut replica) = (create(0.01, 100, 4), create(0.01, 100, 4));
    let added = tight.add(&mut refused, 0..100_000).len() as u64;
    assert!((5000..20_000).contains(&added), "{added}");
    roomy.add(&mut replica, 0..added);
    assert_eq!(digest(&refused), digest(&replica));
}

#[test]
fn adding_only_absent_items_sees_the_earlier_items_of_its_own_batch() {
    let (mut filter, mut added) = (create(1e-9, 4, 5), [false; 9]);
    let items = b"abacdebfe".each_ref().map(std::slice::from_ref);
    filter.add_batch_as(
        &items,
        &mut added,
        AddMode { only_absent: true, past_full: true },
        1,
        &World::default(),
    );
    assert_eq!(added.map(u8::from), [1, 1, 0, 1, 1, 1, 0, 1, 0]);
    assert!(items.iter().all(|item| filter.contains_one(item, &World::default()) && filter.count(item) == 1));
}

#[test]
fn a_batch_that_runs_out_of_memory_leaves_what_a_replica_makes_of_the_items_that_went_in() {
    for seed in 0..300 {
        let world = World { memory: 3000 + 150 * seed, ..World::default() };
        let (mut primary, mut replica) = (create(0.01, 200, seed), create(0.01, 200, seed));
        // Some of the numbers come up to three times.
        let numbers = || (0..60_000).map(|number| number * number % 100_003 / 2);
        let done = world.add(&mut primary, numbers()).len();
        assert!(done < 60_000);
        World::default().add(&mut replica, numbers().take(done));
        assert_eq!((primary.size(), digest(&primary)), (replica.size(), digest(&replica)), "seed {seed}");
    }
}
