//! The commands that every type of filter has, written once for any `FilterFamily`.

pub mod bulk;
mod clear;
mod clock;
mod dump;
mod exists;
pub mod family;
pub(crate) mod format;
mod info;
pub(crate) mod items;
pub(crate) mod record;
pub mod replicate;
pub(crate) mod reserve;
mod spelt;
pub mod split;
pub(crate) mod write;

use self::family::FilterFamily;
use crate::host::Command;

pub(crate) fn commands<F: FilterFamily>() -> Vec<Command> {
    let lists = [
        exists::commands::<F>,
        bulk::commands::<F>,
        info::commands::<F>,
        dump::commands::<F>,
        clear::commands::<F>,
        record::commands::<F>,
    ];
    lists.iter().flat_map(|list| list()).collect()
}
