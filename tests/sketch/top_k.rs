use std::collections::{HashMap, HashSet};

use bloomline::sketch::grid::Size;
use bloomline::sketch::top_k::{TopK, TopKParams};

use crate::world::World;

/// Items whose frequency falls as their rank to the power of `skew`.
pub fn skewed(seed: u64, skew: f64, len: usize) -> Vec<String> {
    let shares = (1..=100_000).scan(0.0, |sum, rank| {
        *sum += f64::from(rank).powf(-skew);
        Some(*sum)
    });
    let (shares, mut random) = (shares.collect::<Vec<_>>(), fastrand::Rng::with_seed(seed));
    let draw = |_| {
        let point = random.f64() * shares[shares.len() - 1];
        format!("item:{}", shares.partition_point(|&sum| sum < point))
    };
    (0..len).map(draw).collect()
}

fn add(list: &mut TopK, item: &str, units: u32) {
    list.add([item.as_bytes()].into_iter(), [units].into_iter(), drop);
}

fn count(list: &TopK, item: &str) -> u32 {
    let mut count = 0;
    list.count([item.as_bytes()].into_iter(), |estimate| count = estimate);
    count
}

#[test]
fn a_list_without_sizes_finds_the_top_k_with_nearly_their_counts() {
    for (k, skew) in [(1, 1.0), (10, 0.7), (50, 1.0), (50, 0.8), (1000, 1.1)] {
        let (stream, mut exact) = (skewed(k.into(), skew, 500_000), HashMap::new());
        let mut list = TopK::new(TopKParams::sized_for(k), &World::default()).unwrap();
        list.add(stream.iter().map(String::as_bytes), std::iter::repeat(1), drop);
        stream.iter().for_each(|item| *exact.entry(item.as_bytes()).or_insert(0u32) += 1);
        let mut counts: Vec<_> = exact.values().copied().collect();
        counts.sort_unstable_by(|a, b| b.cmp(a));
        let listed = list.list();
        assert_eq!(listed.iter().map(|entry| entry.0).collect::<HashSet<_>>().len(), k as usize);
        let found = listed.iter().filter(|(item, _)| exact[item] >= counts[k as usize - 1]).count();
        assert!(found * 100 >= k as usize * 98, "{found} of {k} at {skew}");
        assert!(
            listed.iter().all(|(item, count)| *count <= exact[item] && count * 10 >= exact[item] * 8),
            "{k} at {skew}"
        );
    }
}

#[test]
fn an_increment_wears_a_cell_down_as_fast_as_single_adds_do() {
    const ROUNDS: usize = 400;
    for (decay, held) in [(0.9, 40), (0.999, 1500)] {
        // Each step down takes 1 / decay^count units on average. The unit of the last one also counts.
        let steps = || (1..=held).map(|count| f64::powi(decay, count));
        let (mean, variance) =
            (steps().map(f64::recip).sum::<f64>() - 1.0, steps().map(|p| (1.0 - p) / (p * p)).sum::<f64>());
        for at_once in [1, 5000] {
            let spent = (0..ROUNDS).map(|round| {
                let mut list = TopK::new(
                    TopKParams { k: 2, size: Size { width: 1, depth: 1 }, decay },
                    &World::default(),
                )
                .unwrap();
                add(&mut list, "old", held as u32);
                let new = round.to_string();
                (0..5000 / at_once).for_each(|_| add(&mut list, &new, at_once));
                f64::from(5000 - count(&list, &new))
            });
            let found = spent.sum::<f64>() / ROUNDS as f64;
            assert!((found - mean).abs() < 4.0 * (variance / ROUNDS as f64).sqrt(), "{found} for {mean}");
        }
    }
}
