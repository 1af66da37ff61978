#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| bloomline_fuzz::fuzzing::sketch_rdb(input));
