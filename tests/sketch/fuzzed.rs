use std::fs;

use bloomline::sketch::filter::dump::Dump;
use bloomline::sketch::filter::params::Params;

use crate::fuzzing::{TARGETS, reseal_window_chunk};
use crate::support::fixture;
use crate::world::World;

/// Otherwise the fuzzer would never get past a window's checksums.
#[test]
fn the_fuzz_target_seals_a_windows_chunks_as_the_window_does() {
    let world = World::default();
    for (error, capacity) in [(0.01, 20), (0.5, 200), (1e-9, 10_000)] {
        let mut filter =
            world.create(Params { error, capacity, window: 60.try_into().ok(), ..Params::DEFAULT });
        world.add(&mut filter, 0..1000);
        let chunk = filter.chunks().next().unwrap();
        let mut data = chunk.data.to_vec();
        *data.last_chunk_mut().unwrap() = [0; 8];
        reseal_window_chunk(filter.params(), chunk.cursor, &mut data);
        assert!(data == *chunk.data);
    }
}

/// The saved inputs are the fuzzer's seeds, and whatever it has found.
#[test]
fn the_fuzz_targets_hold_on_their_saved_inputs_and_on_mutations_of_them() {
    let extremes = [0, 1, u64::MAX, u64::from(u32::MAX), 1 << 44, f64::NAN.to_bits(), 1e-300f64.to_bits()];
    for (name, target) in TARGETS {
        let folder = fs::read_dir(fixture(&format!("fuzz/{name}"))).unwrap();
        let inputs: Vec<_> = folder.map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect();
        assert!(!inputs.is_empty());
        for input in inputs {
            target(&input);
            let mut random = fastrand::Rng::with_seed(5);
            for _ in 0..600 {
                let (mut mutated, at) = (input.clone(), random.usize(..input.len().min(300)));
                let value =
                    if random.bool() { random.u64(..) } else { extremes[random.usize(..extremes.len())] };
                let width = 1 << random.u8(..4);
                mutated[at..]
                    .iter_mut()
                    .zip(value.to_le_bytes())
                    .take(width)
                    .for_each(|(byte, new)| *byte = new);
                target(&mutated);
            }
        }
    }
}
