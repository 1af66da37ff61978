//! The settings that say what CF.ADD creates.

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::values::{parse_bucket_size, parse_error_rate, parse_expansion, parse_max_iterations};
use crate::base::error::Error;
use crate::base::parse;
use crate::commands::filter::format;
use crate::host::Setting;
use crate::sketch::filter::cf_params::CfParams;
use crate::sketch::filter::cuckoo;
use crate::sketch::filter::params;

static ERROR_RATE: AtomicU64 = AtomicU64::new(CfParams::DEFAULT.error.to_bits());
static INITIAL_SIZE: AtomicU64 = AtomicU64::new(CfParams::DEFAULT.capacity);
static BUCKET_SIZE: AtomicU8 = AtomicU8::new(CfParams::DEFAULT.bucket_size);
static MAX_ITERATIONS: AtomicU16 = AtomicU16::new(CfParams::DEFAULT.max_iterations);
static EXPANSION: AtomicU16 = AtomicU16::new(CfParams::DEFAULT.expansion);
static MAX_EXPANSIONS: AtomicUsize = AtomicUsize::new(32);

pub static SETTINGS: [Setting; 6] = [
    Setting {
        name: "cf-error-rate",
        argument: "CF_ERROR_RATE",
        show: || defaults().error.to_string(),
        set: |text| parse_error_rate(text).map(|rate| ERROR_RATE.store(rate.to_bits(), Relaxed)),
    },
    Setting {
        name: "cf-initial-size",
        argument: "CF_INITIAL_SIZE",
        show: || INITIAL_SIZE.load(Relaxed).to_string(),
        set: |text| params::parse_capacity(text).map(|capacity| INITIAL_SIZE.store(capacity, Relaxed)),
    },
    Setting {
        name: "cf-bucket-size",
        argument: "CF_BUCKET_SIZE",
        show: || defaults().bucket_size.to_string(),
        set: |text| parse_bucket_size(text).map(|size| BUCKET_SIZE.store(size, Relaxed)),
    },
    Setting {
        name: "cf-max-iterations",
        argument: "CF_MAX_ITERATIONS",
        show: || defaults().max_iterations.to_string(),
        set: |text| parse_max_iterations(text).map(|rounds| MAX_ITERATIONS.store(rounds, Relaxed)),
    },
    Setting {
        name: "cf-expansion-factor",
        argument: "CF_EXPANSION_FACTOR",
        show: || defaults().expansion.to_string(),
        set: |text| parse_expansion(text).map(|expansion| EXPANSION.store(expansion, Relaxed)),
    },
    Setting {
        name: "cf-max-expansions",
        argument: "CF_MAX_EXPANSIONS",
        show: || max_layers().to_string(),
        set: |text| {
            let layers = parse::number(text).filter(|layers| (1..=cuckoo::MAX_LAYERS).contains(layers));
            let refusal = Error::Message("ERR the value must be in the range [1, 65536]");
            layers.map(|layers| MAX_EXPANSIONS.store(layers, Relaxed)).ok_or(refusal)
        },
    },
];

/// The filter that CF.ADD creates. It has at least two buckets, whatever the order of the settings.
pub fn defaults() -> CfParams {
    let bucket_size = BUCKET_SIZE.load(Relaxed);
    CfParams {
        format: format::chosen(),
        error: f64::from_bits(ERROR_RATE.load(Relaxed)),
        capacity: INITIAL_SIZE.load(Relaxed).max(2 * u64::from(bucket_size)),
        bucket_size,
        max_iterations: MAX_ITERATIONS.load(Relaxed),
        expansion: EXPANSION.load(Relaxed),
        seed: None,
        distinct: false,
    }
}

/// The most layers of a filter in RedisBloom's format.
#[inline(always)]
pub fn max_layers() -> usize {
    MAX_EXPANSIONS.load(Relaxed)
}
