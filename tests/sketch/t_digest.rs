use bloomline::sketch::t_digest::TDigest;

use crate::world::{World, digest};

#[test]
fn the_rank_error_is_small_and_smallest_in_the_tails_also_after_a_merge() {
    const LEN: usize = 200_000;
    let (world, mut random) = (World::default(), fastrand::Rng::with_seed(16));
    let shapes: [fn(f64, usize) -> f64; 4] =
        [|draw, _| draw, |draw, _| -draw.ln(), |draw, _| (draw * 20.0).exp(), |_, index| index as f64];
    for shape in shapes {
        let mut values: Vec<_> = (0..LEN).map(|index| shape(random.f64(), index)).collect();
        let fill = |values: &[f64]| {
            TDigest::new(100, &world).and_then(|mut it| it.add(values, &world).map(|()| it)).unwrap()
        };
        let parts: Vec<_> = values.chunks(LEN / 10).map(fill).collect();
        let digests =
            [fill(&values), TDigest::union(100, &parts.iter().collect::<Vec<_>>(), &world).unwrap()];
        values.sort_by(f64::total_cmp);
        for summary in digests.iter().map(|it| it.summary().unwrap()) {
            for quantile in [0.0001f64, 0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999, 0.9999] {
                let rank =
                    values.partition_point(|&value| value < summary.quantile(quantile)) as f64 / LEN as f64;
                // A node holds at most 2 pi ln(LEN) / 100 = 0.77 of q(1 - q), and an answer is within half of one.
                assert!(
                    (rank - quantile).abs() <= 0.39 * quantile * (1.0 - quantile),
                    "{rank} at {quantile}"
                );
            }
        }
    }
}

#[test]
fn extreme_and_repeated_values_give_finite_answers_and_a_reload_changes_nothing_later() {
    let (world, mut random) = (World::default(), fastrand::Rng::with_seed(17));
    let pool = [f64::MAX, f64::MIN, 1e308, -1.5e308, 0.0, -0.0, 5e-324, 1.0, 1.0, 3.0];
    for round in 0..300 {
        let mut live = TDigest::new(random.u64(1..30), &world).unwrap();
        let mut copy = world.reload(&live);
        for _ in 0..70 {
            let values: Vec<_> =
                (0..random.usize(1..9)).map(|_| pool[random.usize(..=round % pool.len())]).collect();
            for it in [&mut live, &mut copy] {
                // Doubling the weight again and again brings it to its limit.
                let _ = it.add(&values, &world);
                let _ = TDigest::union(it.compression(), &[&*it; 2][..1 + round % 2], &world)
                    .map(|union| *it = union);
            }
            copy = world.reload(&copy);
            assert_eq!(digest(&copy), digest(&live));
            let ((min, max), summary) = (live.range().unwrap(), live.summary().unwrap());
            for answer in [summary.quantile(0.0), summary.quantile(random.f64()), summary.quantile(1.0)] {
                assert!((min..=max).contains(&answer), "{answer}");
            }
            assert!(
                summary.trimmed_mean(0.1, 0.9).is_finite()
                    && (0.0..=1.0).contains(&summary.cdf(values[0] / 2.0))
            );
        }
    }
}
