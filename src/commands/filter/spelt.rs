//! The commands that replicas get in place of a write that they could not repeat as it came.

use std::ffi::CStr;

use super::clock::Times;
use super::family::FilterFamily;
use super::items::Items;
use super::replicate::Add;
use crate::host::Piece::{Args, Bytes, Chosen, Words};
use crate::host::{Change, Piece, Replicate, Slot};
use crate::sketch::filter::dump::HEADER_CURSOR;

/// A command without its key: its words, then its items or a header.
pub struct Spelt<'a> {
    command: &'static CStr,
    words: String,
    /// What follows the word `LENGTHS`.
    lengths: Option<&'a [u8]>,
    items: Piece<'a>,
    header: Option<Vec<u8>>,
}

impl<'a> Spelt<'a> {
    /// Creates an empty filter. The header has the seed and every default.
    pub fn header<F: FilterFamily>(filter: &F) -> Self {
        let header = Some(filter.in_one_piece().unwrap_or_else(|| filter.header()));
        Self {
            command: F::LOAD_COMMAND,
            words: HEADER_CURSOR.to_string(),
            lengths: None,
            items: Args(&[]),
            header,
        }
    }

    pub fn advance(time: u64) -> Self {
        Self {
            command: c"BF.ADVANCE",
            words: time.to_string(),
            lengths: None,
            items: Args(&[]),
            header: None,
        }
    }

    /// Adds the items that went in. `answers` has one for each item that was dealt with.
    pub fn items<F: FilterFamily>(
        filter: &F,
        add: Add,
        times: Times,
        items: Items<'a>,
        answers: &'a [bool],
    ) -> Self {
        let mut words = if add.created { filter.spell() } else { "NOCREATE".into() };
        if filter.clock().is_some() && (add.created || add.advanced) {
            words += &format!(" TIME {}", times.first);
        }
        words.extend(times.renewed.map(|time| format!(" RENEW {time}")));
        let (command, last_words, lengths, items) = match items {
            Items::Args(args) if add.left_out => {
                (F::INSERT_COMMAND, "ITEMS".into(), None, Chosen(args, answers))
            }
            Items::Args(args) => (F::INSERT_COMMAND, "ITEMS".into(), None, Args(&args[..answers.len()])),
            Items::Bulk(bulk) => {
                let bulk = if add.stopped { bulk.first(answers.len()) } else { bulk };
                (F::BULK_ADD_COMMAND, bulk.option(), bulk.lengths(), Bytes(bulk.data()))
            }
        };
        Self { command, words: words + " " + &last_words, lengths, items, header: None }
    }

    /// Commits a change. If there is a `spelt` command, replicas get that in place of the running one.
    #[inline(always)]
    pub fn commit<F: FilterFamily>(spelt: Option<&Self>, slot: Slot<F>, change: Change) {
        let pieces;
        let mut change = Change { ..change };
        if let Some(Self { command, words, lengths, items, header }) = spelt {
            pieces = [
                slot.name(),
                Words(words),
                lengths.map_or(Args(&[]), Bytes),
                header.as_deref().map_or(*items, Bytes),
            ];
            change.replicate = Replicate::Command(command, &pieces);
        }
        slot.commit(change);
    }
}
