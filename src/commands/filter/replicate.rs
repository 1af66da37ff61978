//! The command that repeats just what an add did, whatever the settings and the clock of a replica.

use std::ffi::CStr;

use super::family::{AddOptions, FilterFamily};
use super::items::Items;
use crate::host::Piece::{Args, Bytes, Chosen, Words};
use crate::host::{self, Piece, Server};
use crate::sketch::filter::Filter;
use crate::sketch::filter::batch::Added;
use crate::sketch::filter::dump::HEADER_CURSOR;
use crate::sketch::filter::params::Format;

/// Whether a replica or a replay of the AOF may have other bits than this filter. An item that looks present
/// here may then be absent there, so even adds that change nothing are replicated.
#[inline(always)]
pub fn copies_may_differ(filter: &impl Filter, server: Server) -> bool {
    (filter.may_be_sized_by_settings() || host::scripts_may_have_diverged()) && server.has_listeners()
}

/// What an adding call did.
pub struct Outcome<'a> {
    pub server: Server<'a>,
    pub created: bool,
    /// The times that a filter which depends on the clock was created at or moved on to, before
    /// the items were added and before they were added again.
    pub time: Option<u64>,
    pub renewed: Option<u64>,
    pub items: Items<'a>,
    pub answers: &'a [bool],
    pub added: &'a Added,
}

/// A command with its words, and its items or a header. The key goes before them.
pub struct Explicit<'a> {
    pub command: &'static CStr,
    words: String,
    items: Piece<'a>,
    header: Option<Vec<u8>>,
}

impl<'a> Explicit<'a> {
    /// `None` if the call itself is such a command, or if nothing would receive it.
    #[inline(always)]
    pub fn new<F: FilterFamily>(filter: &F, options: &F::Options, outcome: Outcome<'a>) -> Option<Self> {
        let Outcome { server, created, time, renewed, items, answers, added } = outcome;
        // A replay would believe a client's time, and a RedisBloom replica would refuse some options.
        let plain = *options == F::Options::default()
            || options.time().or(options.renewal_time()).is_none() && filter.format() == Format::Native;
        // A native copy with other fingerprints has to decide for itself which items to leave out.
        let whole = added.error.is_none()
            && (!added.left_out || copies_may_differ(filter, server) && filter.format() == Format::Native);
        if plain && whole && !created && time.or(renewed).is_none() || !server.has_listeners() {
            return None;
        }
        if added.done == 0 {
            let (command, number) =
                if created { (F::LOAD_COMMAND, HEADER_CURSOR) } else { (c"BF.ADVANCE", time.unwrap_or(0)) };
            let header = created.then(|| filter.header());
            return Some(Self { command, words: number.to_string(), items: Args(&[]), header });
        }
        let mut words = if created { filter.spell() } else { "NOCREATE".into() };
        words.extend(time.map(|time| format!(" TIME {time}")));
        words.extend(renewed.map(|time| format!(" RENEW {time}")));
        let (command, last_words, items) = match items {
            Items::Args(args) if added.left_out => (F::INSERT_COMMAND, "ITEMS".into(), Chosen(args, answers)),
            Items::Args(args) => (F::INSERT_COMMAND, "ITEMS".into(), Args(&args[..added.done])),
            Items::Bulk(bulk) if added.error.is_none() => {
                (F::BULK_ADD_COMMAND, bulk.option(), Bytes(bulk.data()))
            }
            Items::Bulk(bulk) => (F::BULK_ADD_COMMAND, bulk.option(), Bytes(bulk.before(added.done))),
        };
        Some(Self { command, words: words + " " + &last_words, items, header: None })
    }

    pub fn pieces(&'a self, name: Piece<'a>) -> [Piece<'a>; 3] {
        [name, Words(&self.words), self.header.as_deref().map_or(self.items, Bytes)]
    }
}
