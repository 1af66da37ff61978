//! RedisBloom's cuckoo filter: against its recordings, against an exact multiset, and on damaged data.

use std::collections::HashMap;

use base64::prelude::*;
use bloomline::base::error::{Error, Result};
use bloomline::sketch::filter::cf_params::CfParams;
use bloomline::sketch::filter::cuckoo::{Cuckoo, ENCODING, LAYER_TOO_LARGE, MAX_LAYERS};
use bloomline::sketch::filter::params::Format;
use bloomline::sketch::stored::RdbWriter;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{assert_contains, fixture, rounds};
use crate::world::{Values, World};

type Dump = Vec<(u64, Vec<u8>)>;

fn params(capacity: u64, bucket_size: u8, expansion: u16) -> CfParams {
    CfParams { format: Format::RedisBloom, capacity, bucket_size, expansion, ..CfParams::DEFAULT }
}

fn allocated(mut filter: Cuckoo) -> Result<Cuckoo> {
    filter.allocate(&World::default()).map(|()| filter)
}

fn create(params: CfParams) -> Cuckoo {
    Cuckoo::plan(&params).and_then(allocated).unwrap()
}

fn add(filter: &mut Cuckoo, item: &[u8]) -> Result<()> {
    filter.add_one(item, MAX_LAYERS, &World::default())
}

fn filled(params: CfParams, items: u32) -> Cuckoo {
    let mut filter = create(params);
    (0..items).for_each(|number| add(&mut filter, &number.to_le_bytes()).unwrap());
    filter
}

fn dump(filter: &Cuckoo) -> Dump {
    let chunks = filter.chunks().map(|chunk| (chunk.cursor, chunk.data.to_vec()));
    [(1, filter.header())].into_iter().chain(chunks).collect()
}

fn restore(dump: &[(u64, Vec<u8>)]) -> Result<Cuckoo> {
    let mut filter = allocated(Cuckoo::decode_header(&dump[0].1)?)?;
    dump[1..].iter().try_for_each(|(cursor, data)| filter.load_chunk(*cursor, data).map(drop))?;
    Ok(filter)
}

fn digest(filter: &Cuckoo) -> Vec<u8> {
    let mut all = Vec::new();
    filter.digest(|part| all.extend(part));
    all
}

fn saved(filter: &Cuckoo) -> Vec<u8> {
    let mut values = Values::default();
    filter.save(&mut values);
    values.0.into()
}

fn load(value: &[u8]) -> Result<Cuckoo> {
    Cuckoo::load(&mut Values(value.to_vec().into()), ENCODING, &World::default())
}

/// Items, buckets, deletes and layers; then bucket size, iterations and expansion.
fn header(counts: [u64; 4], options: [u16; 3]) -> Vec<u8> {
    [counts.map(u64::to_le_bytes).as_flattened(), options.map(u16::to_le_bytes).as_flattened()].concat()
}

/// The SHA-256 of an RDB value's fields, without the lengths of its strings.
struct Fields(Sha256);

impl RdbWriter for Fields {
    fn unsigned(&mut self, value: u64) {
        self.0.update(value.to_le_bytes());
    }

    fn double(&mut self, _: f64) {
        unreachable!("the encoding has no doubles");
    }

    fn bytes(&mut self, value: &[u8]) {
        self.0.update(value);
    }
}

struct Recording {
    key: String,
    fields: Value,
}

impl Recording {
    fn all(release: &str) -> Vec<Self> {
        let text = std::fs::read(fixture(&format!("redisbloom/cuckoo/{release}/values.json"))).unwrap();
        let keys: serde_json::Map<_, _> = serde_json::from_slice(&text).unwrap();
        keys.into_iter().map(|(key, fields)| Self { key, fields }).collect()
    }

    fn params(&self) -> CfParams {
        let words: Vec<_> = self.fields["create"].as_str().unwrap_or("").split(' ').collect();
        let after = |name, default| {
            words.iter().position(|&word| word == name).map_or(default, |at| words[at + 1].parse().unwrap())
        };
        CfParams {
            max_iterations: after("MAXITERATIONS", 20),
            ..params(after("RESERVE", 1024).into(), after("BUCKETSIZE", 2) as u8, after("EXPANSION", 1))
        }
    }

    fn dump(&self) -> Dump {
        let decode = |data: &Value| BASE64_STANDARD.decode(data.as_str().unwrap()).unwrap();
        let pairs = self.fields["scandump"].as_array().unwrap();
        pairs.iter().map(|pair| (pair[0].as_u64().unwrap(), decode(&pair[1]))).collect()
    }

    fn written(&self) -> u64 {
        self.fields["written"].as_u64().unwrap()
    }

    fn item(&self, number: u64) -> Vec<u8> {
        format!("{}:{number}", self.key).into()
    }

    fn is_deleted(&self, number: u64) -> bool {
        self.fields["deletes"] == true && number.is_multiple_of(5)
    }

    fn write(&self, filter: &mut Cuckoo, numbers: std::ops::Range<u64>) {
        for number in numbers.clone() {
            assert!(matches!(add(filter, &self.item(number)), Ok(()) | Err(Error::Full)));
        }
        for number in numbers.filter(|&number| self.is_deleted(number)) {
            filter.delete_one(&self.item(number));
        }
    }

    /// Surprises are recorded for the first items only, even after more have been written.
    fn answers(&self, filter: &Cuckoo) -> Value {
        let written = self.written();
        let (params, counts) = (filter.params(), filter.counts());
        let surprises = (0..written).filter(|&n| filter.contains_one(&self.item(n)) == self.is_deleted(n));
        let false_positives = (0..5000).filter(|n| filter.contains_one(format!("absent:{n}").as_bytes()));
        let debug = format!(
            "bktsize:{} buckets:{} items:{} deletes:{} filters:{} max_iterations:{} expansion:{}",
            params.bucket_size,
            params.buckets(),
            counts.items,
            counts.deletes,
            counts.layers,
            params.max_iterations,
            params.expansion
        );
        json!({
            "surprises": surprises.collect::<Vec<_>>(),
            "false_positives": false_positives.collect::<Vec<_>>(),
            "debug": debug,
            "counts": (0..50).map(|n| filter.count(&self.item(n))).collect::<Vec<_>>(),
        })
    }
}

#[test]
fn the_recorded_commands_give_the_recorded_chunks() {
    for recording in Recording::all("8.8.0").iter().filter(|recording| recording.written() > 0) {
        let mut filter = create(recording.params());
        recording.write(&mut filter, 0..recording.written());
        assert_eq!(dump(&filter), recording.dump(), "{}", recording.key);
    }
}

#[test]
fn recorded_dumps_give_the_same_answers_and_go_on_bit_for_bit() {
    for release in ["2.2.0", "2.2.18", "8.8.0"] {
        for recording in Recording::all(release) {
            let (name, written) = (format!("{release} {}", recording.key), recording.written());
            if ["2.2.0 doubling", "2.2.0 single"].contains(&&*name) {
                assert_contains(restore(&recording.dump()).unwrap_err().to_string(), "2.2.0 to 2.2.10");
                continue;
            }
            let restored =
                if written == 0 { create(recording.params()) } else { restore(&recording.dump()).unwrap() };
            assert_eq!(restored.check_whole(), Ok(()), "{name}");
            let mut filter = load(&saved(&restored)).unwrap();
            assert_eq!(recording.answers(&filter), recording.fields["answers"], "{name}");

            recording.write(&mut filter, written..written + 3000);
            filter.compact();
            assert_eq!(recording.answers(&filter), recording.fields["after"], "{name}");
            let mut fields = Fields(Sha256::new());
            filter.save(&mut fields);
            assert_eq!(format!("{:x}", fields.0.finalize()), recording.fields["sha256_after"], "{name}");
        }
    }
}

#[test]
fn an_empty_filter_takes_the_chunk_that_an_early_aof_has_for_it() {
    let early = [header([0, 512, 0, 1], [2, 20, 1]), vec![0xee; 8]].concat();
    let filter = restore(&[(1, early), (513, vec![0; 1024])]).unwrap();
    assert_eq!(digest(&filter), digest(&create(params(1024, 2, 1))));
}

#[test]
fn filters_with_the_old_hash_are_refused_by_name() {
    for recording in Recording::all("2.0.3").iter().filter(|recording| recording.written() > 0) {
        assert_contains(restore(&recording.dump()).unwrap_err().to_string(), "32-bit hash");
    }
    let refusal = |encoding| Cuckoo::load(&mut Values::default(), encoding, &World::default()).unwrap_err();
    [1, 3].into_iter().for_each(|encoding| assert_contains(refusal(encoding).to_string(), "32-bit hash"));
    assert_eq!(refusal(5), Error::UnknownEncoding(5));
}

#[test]
fn a_half_loaded_filter_is_copied_and_resumed_with_each_kind_of_cursor() {
    for (bucket_size, items) in [(1, 200), (2, 300), (3, 500)] {
        let source = filled(params(64 * u64::from(bucket_size), bucket_size, 1), items);
        for (header_bytes, unit) in [(38, 1), (46, 1), (46, u64::from(bucket_size))] {
            let mut pairs = dump(&source);
            pairs[0].1.resize(header_bytes, 0xee);
            pairs.iter_mut().for_each(|(cursor, _)| *cursor = 1 + (*cursor - 1) / unit);
            for stop in 1..pairs.len() {
                let mut half = restore(&pairs[..stop]).unwrap();
                let waiting = Error::HalfLoaded { family: "CF", cursor: pairs[stop - 1].0 };
                assert_eq!(add(&mut half, b"x"), Err(waiting));
                assert!(!half.delete_one(&0u32.to_le_bytes()) && !half.compact());
                for mut copy in [restore(&dump(&half)).unwrap(), half.duplicate(&World::default()).unwrap()] {
                    assert_eq!(digest(&copy), digest(&half));
                    for (index, (cursor, data)) in pairs.iter().enumerate().skip(1) {
                        assert_eq!(copy.load_chunk(*cursor, data), Ok(index >= stop));
                        assert_eq!(copy.load_chunk(*cursor, data), Ok(false));
                    }
                    assert_eq!(digest(&copy), digest(&source));
                }
                assert!(half.clear() && half.check_whole().is_ok() && !half.clear());
            }
        }
    }
}

#[test]
fn chunks_may_be_cut_anywhere_but_not_skipped_or_changed() {
    let source = filled(params(48, 3, 2), 300);
    let bytes: Vec<u8> = source.chunks().flat_map(|chunk| chunk.data.to_vec()).collect();
    let mut copy = restore(&dump(&source)[..1]).unwrap();
    assert_eq!(copy.load_chunk(12, &bytes[1..11]), Err(Error::ChunkSkipped { cursor: 1 }));
    for start in (0..bytes.len()).step_by(37) {
        let end = bytes.len().min(start + 50);
        copy.load_chunk(1 + end as u64, &bytes[start..end]).unwrap();
    }
    assert_eq!(digest(&copy), digest(&source));
    assert_eq!(copy.load_chunk(2, &[!bytes[0]]), Err(Error::NotLoading));
    for (cursor, len) in [(0, 1), (5, 8), (5, 0), (bytes.len() as u64 + 2, 4), (u64::MAX, 1)] {
        assert_eq!(copy.load_chunk(cursor, &bytes[..len]), Err(Error::Message("Couldn't load chunk!")));
    }
    assert_eq!(source.chunk_after(11).unwrap().data, &bytes[10..48]);
    assert!(source.chunk_after(bytes.len() as u64 + 1).or(source.chunk_after(u64::MAX)).is_none());
}

#[test]
fn a_large_layer_is_dumped_copied_and_cleared() {
    let mut source = filled(params(3 << 20, 3, 1), 100);
    assert_eq!(source.chunks().count(), 3);
    assert_eq!(digest(&restore(&dump(&source)).unwrap()), digest(&source));
    assert_eq!(digest(&source.duplicate(&World::default()).unwrap()), digest(&source));
    assert!(source.clear());
    assert_eq!(digest(&source), digest(&create(source.params())));
    assert_eq!(source.chunks().count(), 0);
    let zeros = source.chunk_after(1).unwrap();
    assert_eq!(create(source.params()).load_chunk(zeros.cursor, &zeros.data), Ok(false));
}

#[test]
fn no_item_of_an_exact_multiset_is_ever_absent() {
    let world = World::default();
    for seed in 0..rounds(60, 2000) {
        let mut random = fastrand::Rng::with_seed(seed);
        let bucket_size = [1, 2, 3, 4, 5, 8, 13, 40][random.usize(..8)];
        let params = params(random.u64(2..40) * u64::from(bucket_size), bucket_size, random.u16(..3));
        let mut filter = create(CfParams { max_iterations: random.u16(1..30), ..params });
        let (mut exact, mut held) = (HashMap::<_, u64>::new(), Vec::new());
        for step in 0..4000 {
            if held.is_empty() || random.u8(..10) < if step < 2000 { 8 } else { 2 } {
                let (item, before) = (random.u32(..1500).to_le_bytes(), saved(&filter));
                match filter.add_hashed(filter.prefetch(&[&item])[0], 8, &world) {
                    Ok(()) => {
                        held.push(item);
                        *exact.entry(item).or_default() += 1;
                    }
                    Err(error) => {
                        assert_eq!(
                            error,
                            if params.expansion == 0 { Error::Full } else { Error::TooManyLayers(8) }
                        );
                        assert_eq!(saved(&filter), before, "seed {seed}");
                    }
                }
            } else {
                let item = held.swap_remove(random.usize(..held.len()));
                assert!(filter.delete_one(&item), "seed {seed}");
                *exact.entry(item).or_default() -= 1;
            }
            if step % 200 == 0 {
                let before = digest(&filter);
                assert_eq!(filter.compact(), digest(&filter) != before, "seed {seed}");
                assert_eq!(filter.counts().items, held.len() as u64);
                assert!(exact.iter().all(|(item, &copies)| filter.count(item) >= copies), "seed {seed}");
                assert!(held.iter().all(|item| filter.contains_one(item)), "seed {seed}");
                assert_eq!(digest(&restore(&dump(&filter)).unwrap()), digest(&filter));

                let batch: Vec<_> = (0..random.u32(..=256)).map(u32::to_le_bytes).collect();
                let batch: Vec<_> = batch.iter().map(|item| &item[..]).collect();
                let mut found = vec![false; batch.len()];
                filter.contains_batch(&batch, &mut found);
                assert!(batch.iter().zip(found).all(|(item, found)| found == (filter.count(item) > 0)));
            }
        }
    }
}

#[test]
fn an_item_whose_buckets_are_the_same_is_counted_once() {
    for number in 0..50u32 {
        let mut filter = create(params(4, 2, 1));
        add(&mut filter, &number.to_le_bytes()).unwrap();
        assert_eq!(filter.count(&number.to_le_bytes()), 1);
    }
}

#[test]
fn limits_refuse_only_growth() {
    let mut filter = create(params(1024, 2, 1));
    while filter.add_one(b"same", 3, &World::default()).is_ok() {}
    assert_eq!((filter.layers(), filter.count(b"same")), (3, 12));
    assert_eq!(filter.add_one(b"other", 1, &World::default()), Ok(()));

    let (before, size, step) = (digest(&filter), filter.cost().bytes, filter.next_step().unwrap());
    let tight = World { memory: size + step - 1, ..World::default() };
    assert!(matches!(filter.add_one(b"same", 4, &tight), Err(Error::OverMachine { .. })));
    assert_eq!(digest(&filter), before);
    add(&mut filter, b"same").unwrap();
    assert_eq!(filter.cost().bytes, size + step);

    assert_eq!(Cuckoo::plan(&params(1 << 32, 2, 2)).unwrap().next_step(), None);
    assert_eq!(Cuckoo::plan(&params((1 << 32) + 2, 2, 1)).unwrap_err(), LAYER_TOO_LARGE);
    assert!(matches!(Cuckoo::plan(&params(u64::MAX, 1, 1)), Err(Error::TooLarge { .. })));
    let mut steep = create(params(1 << 18, 2, 32768));
    assert_eq!((0..5).find_map(|_| add(&mut steep, b"same").err()), Some(LAYER_TOO_LARGE));
}

#[test]
fn damaged_headers_are_refused() {
    let refusal = |counts, options| Cuckoo::decode_header(&header(counts, options)).unwrap_err();
    let uncreatable = Error::Message("Couldn't create filter!");
    assert_eq!(Cuckoo::decode_header(b"short").unwrap_err(), Error::Message("Invalid header"));
    for (buckets, layers) in [(0, 1), (3, 1), (4, 0), (4, 65_537), (4, u64::MAX)] {
        assert_eq!(refusal([1, buckets, 0, layers], [2, 20, 1]), uncreatable);
    }
    for options in [[0, 20, 1], [256, 20, 1], [2, 0, 1], [2, 20, 0], [2, 20, 3], [2, 20, 65_535]] {
        assert_eq!(refusal([1, 4, 0, 2], options), uncreatable);
    }
    assert_eq!(refusal([1, 1 << 63, 0, 1], [255, 20, 1]), LAYER_TOO_LARGE);
    assert_eq!(refusal([1, 4, 0, 65_536], [2, 20, 32_768]), LAYER_TOO_LARGE);
    assert!(matches!(refusal([1, 1 << 31, 0, 65_536], [2, 20, 1]), Error::TooLarge { .. }));
}

#[test]
fn a_wrong_stored_count_is_corrected() {
    let source = filled(params(16, 2, 1), 40);
    for items in [0, 1, u64::MAX] {
        let mut value = saved(&source);
        value[16..24].copy_from_slice(&items.to_le_bytes());
        assert_eq!(digest(&load(&value).unwrap()), digest(&source));

        let mut pairs = dump(&source);
        pairs[0].1[..8].copy_from_slice(&items.to_le_bytes());
        let expected = if items == 0 { Err(Error::NotLoading) } else { Ok(digest(&source)) };
        assert_eq!(restore(&pairs).map(|filter| digest(&filter)), expected);
    }
}

#[test]
fn a_damaged_rdb_value_is_refused_or_works() {
    let value = saved(&filled(params(16, 2, 2), 60));
    assert!((0..value.len()).all(|len| load(&value[..len]).is_err()));
    for at in 0..value.len() - 8 {
        for field in [0, 1, 2, 255, 1 << 16, 1 << 32, 1 << 63, u64::MAX] {
            let mut damaged = value.clone();
            damaged[at..at + 8].copy_from_slice(&field.to_le_bytes());
            let Ok(mut filter) = load(&damaged) else { continue };
            for number in 0..80u32 {
                filter.delete_one(&number.to_le_bytes());
            }
            add(&mut filter, b"new").unwrap();
            assert!(filter.contains_one(b"new"));
            assert_eq!(digest(&restore(&dump(&filter)).unwrap()), digest(&filter));
        }
    }
}
