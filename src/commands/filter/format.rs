//! The setting that chooses the format of new filters, of every type.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::host::Setting;
use crate::sketch::filter::params::{self, Format};

static FORMAT: AtomicU8 = AtomicU8::new(Format::Native as u8);

pub const FORMAT_SETTING: Setting = Setting {
    name: "bf-format",
    argument: "FORMAT",
    show: || chosen().name().into(),
    set: |text| params::parse_format(text).map(|format| FORMAT.store(format as u8, Relaxed)),
};

pub fn chosen() -> Format {
    Format::ALL[usize::from(FORMAT.load(Relaxed))]
}
