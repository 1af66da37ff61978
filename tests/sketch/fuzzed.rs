use std::fs;

use bloomline::sketch::filter::cf::DeletableFilter;
use bloomline::sketch::filter::cf_params::CfParams;
use bloomline::sketch::filter::dump::Dump;
use bloomline::sketch::filter::params::Params;
use bloomline::sketch::stored::{RdbReader, RdbWriter};

use crate::fuzzing::TARGETS;
use crate::sealing::resealed;
use crate::support::fixture;
use crate::world::{Values, World};

/// Otherwise the fuzzer would never get past the checksums.
#[test]
fn the_fuzz_targets_seal_headers_and_chunks_as_the_filters_do() {
    fn check(filter: &impl Dump) {
        let without_checksum = |data: &[u8]| [&data[..data.len() - 8], &[0; 8]].concat();
        let (mut saved, mut unsealed) = (Values::default(), Values::default());
        filter.save(&mut saved);
        let expected = saved.0.clone();
        RdbWriter::bytes(&mut unsealed, &without_checksum(&RdbReader::bytes(&mut saved).unwrap()));
        while let Ok(cursor) = RdbReader::unsigned(&mut saved) {
            RdbWriter::unsigned(&mut unsealed, cursor);
            if let Ok(chunk) = RdbReader::bytes(&mut saved) {
                RdbWriter::bytes(&mut unsealed, &without_checksum(&chunk));
            }
        }
        assert!(resealed(unsealed.0.make_contiguous()).0 == expected);
    }
    let world = World::default();
    for (error, capacity) in [(0.01, 20), (0.5, 200), (1e-9, 10_000), (1e-15, 50)] {
        for window in [None, 60.try_into().ok()] {
            let mut filter = world.create(Params { error, capacity, window, ..Params::DEFAULT });
            world.add(&mut filter, 0..1000);
            check(&filter);
        }
        let mut filter =
            DeletableFilter::create(&CfParams { capacity, ..CfParams::DEFAULT }, &world).unwrap();
        world.add(&mut filter, 0..1000);
        check(&filter);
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
