use std::collections::HashMap;

use bloomline::sketch::count_min::{self, CountMin};

use crate::top_k::skewed;
use crate::world::World;

#[test]
fn an_estimate_is_never_under_and_seldom_past_its_bound_and_a_merge_is_the_sum() {
    let (world, error, probability) = (World::default(), 0.001, 0.01);
    let [mut all, mut halves @ ..] =
        [(); 3].map(|()| CountMin::new(count_min::size_for(error, probability), 4, &world).unwrap());
    let mut exact = HashMap::new();
    for (index, item) in skewed(1, 0.9, 200_000).into_iter().enumerate() {
        let (count, more) = (exact.entry(item.clone()).or_insert(0), index as i64 % 4);
        *count += more as u64;
        all.increment([item.as_bytes()].into_iter(), &[more], |estimate| {
            assert!(estimate.unwrap() >= *count)
        });
        halves[index % 2].increment([item.as_bytes()].into_iter(), &[more], drop);
    }
    let (mut counts, mut past_bound) = (exact.values(), 0);
    all.query(exact.keys().map(String::as_bytes), |estimate| {
        let over = estimate.checked_sub(*counts.next().unwrap()).unwrap();
        past_bound += usize::from(over as f64 > error * all.count() as f64);
    });
    assert!(past_bound as f64 <= probability * exact.len() as f64);

    let [even, odd] = &mut halves;
    even.merge(&[(None, 1), (Some(odd), 1 << 31), (Some(odd), 1 - (1 << 31))], false).unwrap();
    assert_eq!(crate::world::digest(even), crate::world::digest(&all));
}
