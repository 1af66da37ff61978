//! The `BF` commands: Bloom filters.

mod add;
mod advance;
mod apply;
pub mod bulk;
mod clear;
mod create;
mod dump;
mod exists;
mod info;
mod merge;
pub mod options;
mod settings;
pub mod split;
mod write;

use crate::host::{self, Family, Handles, KeyType, Task};
use crate::sketch::filter::bf::BloomFilter;

impl KeyType for BloomFilter {
    fn on_wake() -> Option<Task> {
        Some(host::task(advance::on_wake))
    }

    #[inline(always)]
    fn handles() -> &'static Handles {
        static HANDLES: Handles = Handles::new();
        &HANDLES
    }
}

pub(crate) fn family() -> Family {
    let commands = [
        create::commands,
        add::commands,
        exists::commands,
        bulk::commands,
        info::commands,
        dump::commands,
        merge::commands,
        clear::commands,
        advance::commands,
        apply::commands,
    ];
    Family::of::<BloomFilter>(
        c"bloom",
        commands.iter().flat_map(|list| list()).collect(),
        &settings::SETTINGS,
    )
}
