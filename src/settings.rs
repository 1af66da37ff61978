//! The module's settings: one table for load arguments, redis.conf and CONFIG.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU64, Ordering::Relaxed};

use crate::error::Result;

use crate::filter::{Format, Params, params};
use crate::parse;

static ERROR_RATE: AtomicU64 = AtomicU64::new(Params::DEFAULT.error.to_bits());
static INITIAL_SIZE: AtomicU64 = AtomicU64::new(Params::DEFAULT.capacity);
static EXPANSION: AtomicU16 = AtomicU16::new(Params::DEFAULT.expansion);
static FORMAT: AtomicU8 = AtomicU8::new(Params::DEFAULT.format as u8);
static HUGE_PAGES: AtomicBool = AtomicBool::new(false);

pub struct Setting {
    /// Follows `bf-` on Redis 8, and `bf.` on other servers.
    pub name: &'static str,
    pub show: fn() -> String,
    pub set: fn(&[u8]) -> Result<()>,
}

pub static SETTINGS: [Setting; 5] = [
    Setting {
        name: "error-rate",
        show: || defaults().error.to_string(),
        set: |text| {
            params::check_error_floor(parse::error_rate(text)?)
                .map(|rate| ERROR_RATE.store(rate.to_bits(), Relaxed))
        },
    },
    Setting {
        name: "initial-size",
        show: || defaults().capacity.to_string(),
        set: |text| parse::capacity(text).map(|capacity| INITIAL_SIZE.store(capacity, Relaxed)),
    },
    Setting {
        name: "expansion-factor",
        show: || EXPANSION.load(Relaxed).to_string(),
        set: |text| parse::expansion(text).map(|expansion| EXPANSION.store(expansion, Relaxed)),
    },
    Setting {
        name: "format",
        show: || defaults().format.name().into(),
        set: |text| parse::format(text).map(|format| FORMAT.store(format as u8, Relaxed)),
    },
    Setting {
        name: "huge-pages",
        show: || if huge_pages() { "yes" } else { "no" }.into(),
        set: |text| parse::switch(text).map(|on| HUGE_PAGES.store(on, Relaxed)),
    },
];

/// The filter that BF.ADD creates.
pub fn defaults() -> Params {
    let expansion = EXPANSION.load(Relaxed);
    Params {
        format: Format::ALL[usize::from(FORMAT.load(Relaxed))],
        error: f64::from_bits(ERROR_RATE.load(Relaxed)),
        capacity: INITIAL_SIZE.load(Relaxed),
        expansion,
        scaling: expansion > 0,
        ..Params::DEFAULT
    }
}

pub fn huge_pages() -> bool {
    HUGE_PAGES.load(Relaxed)
}

/// Applies pairs such as `ERROR_RATE 0.001` or `bf-error-rate 0.001`, in any case.
pub fn apply_load_arguments<'a>(mut words: impl Iterator<Item = &'a [u8]>) -> Result<(), String> {
    while let Some(word) = words.next() {
        let shown = word.escape_ascii().to_string();
        let name = shown.to_ascii_lowercase().replace(['_', '.'], "-");
        let name = name.strip_prefix("bf-").unwrap_or(&name);
        let name = if name == "expansion" { "expansion-factor" } else { name };
        let Some(setting) = SETTINGS.iter().find(|setting| setting.name == name) else {
            let known =
                SETTINGS.each_ref().map(|setting| setting.name.to_ascii_uppercase().replace('-', "_"));
            return Err(format!(
                "unknown load argument \"{shown}\"; the known ones are {}",
                known.join(", ")
            ));
        };
        let value = words.next().ok_or_else(|| format!("the load argument {shown} has no value"))?;
        (setting.set)(value).map_err(|error| {
            format!("bad load argument {shown} \"{}\": {}", value.escape_ascii(), error.reason())
        })?;
    }
    Ok(())
}
