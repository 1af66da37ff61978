//! The settings that say what BF.ADD creates.

use std::sync::atomic::{AtomicU16, AtomicU64, Ordering::Relaxed};

use crate::commands::filter::format::{self, FORMAT_SETTING};
use crate::host::Setting;
use crate::sketch::filter::params::{self, Params};

static ERROR_RATE: AtomicU64 = AtomicU64::new(Params::DEFAULT.error.to_bits());
static INITIAL_SIZE: AtomicU64 = AtomicU64::new(Params::DEFAULT.capacity);
static EXPANSION: AtomicU16 = AtomicU16::new(Params::DEFAULT.expansion);

pub static SETTINGS: [Setting; 4] = [
    Setting {
        name: "bf-error-rate",
        argument: "ERROR_RATE",
        show: || defaults().error.to_string(),
        set: |text| {
            params::check_error_floor(params::parse_error_rate(text)?)
                .map(|rate| ERROR_RATE.store(rate.to_bits(), Relaxed))
        },
    },
    Setting {
        name: "bf-initial-size",
        argument: "INITIAL_SIZE",
        show: || defaults().capacity.to_string(),
        set: |text| params::parse_capacity(text).map(|capacity| INITIAL_SIZE.store(capacity, Relaxed)),
    },
    Setting {
        name: "bf-expansion-factor",
        argument: "EXPANSION",
        show: || EXPANSION.load(Relaxed).to_string(),
        set: |text| params::parse_expansion(text).map(|expansion| EXPANSION.store(expansion, Relaxed)),
    },
    FORMAT_SETTING,
];

/// The filter that BF.ADD creates.
#[inline(always)]
pub fn defaults() -> Params {
    let expansion = EXPANSION.load(Relaxed);
    Params {
        format: format::chosen(),
        error: f64::from_bits(ERROR_RATE.load(Relaxed)),
        capacity: INITIAL_SIZE.load(Relaxed),
        expansion,
        scaling: expansion > 0,
        ..Params::DEFAULT
    }
}
