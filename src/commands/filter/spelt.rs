//! The commands that replicas get in place of a write that they could not repeat as it came.

use std::borrow::Cow;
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
    items: Piece<'a>,
    /// The arguments that end it: a header, or a bulk command's lengths and data.
    strings: [Option<Cow<'a, [u8]>>; 2],
}

impl<'a> Spelt<'a> {
    /// Creates an empty filter. The header has the seed and every default.
    pub fn header<F: FilterFamily>(filter: &F) -> Self {
        let strings = [None, Some(filter.in_one_piece().unwrap_or_else(|| filter.header()).into())];
        Self { command: F::LOAD_COMMAND, words: HEADER_CURSOR.to_string(), items: Args(&[]), strings }
    }

    pub fn advance(time: u64) -> Self {
        Self { command: c"BF.ADVANCE", words: time.to_string(), items: Args(&[]), strings: [None, None] }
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
        let (option, strings) = match items {
            Items::Args(args) => {
                let items = if add.left_out { Chosen(args, answers) } else { Args(&args[..answers.len()]) };
                return Self {
                    command: F::INSERT_COMMAND,
                    words: words + " ITEMS",
                    items,
                    strings: [None, None],
                };
            }
            // A distinct filter leaves the same items out by itself. A window would renew them.
            Items::Bulk(bulk) if add.left_out && filter.clock().is_some() => {
                let (mut lengths, mut data) = (Vec::new(), Vec::new());
                for (item, _) in bulk.items().zip(answers).filter(|(_, new)| **new) {
                    lengths.extend((item.len() as u32).to_le_bytes());
                    data.extend(item);
                }
                ("LENGTHS".into(), [Some(lengths.into()), Some(data.into())])
            }
            Items::Bulk(bulk) => {
                let bulk = if add.stopped { bulk.first(answers.len()) } else { bulk };
                (bulk.option(), [bulk.lengths().map(Cow::from), Some(bulk.data().into())])
            }
        };
        Self { command: F::BULK_ADD_COMMAND, words: words + " " + &option, items: Args(&[]), strings }
    }

    /// Commits a change. If there is a `spelt` command, replicas get that in place of the running one.
    #[inline(always)]
    pub fn commit<F: FilterFamily>(spelt: Option<&Self>, slot: Slot<F>, change: Change) {
        let pieces;
        let mut change = Change { ..change };
        if let Some(Self { command, words, items, strings }) = spelt {
            let [first, second] = strings.each_ref().map(|string| string.as_deref().map_or(Args(&[]), Bytes));
            pieces = [slot.name(), Words(words), *items, first, second];
            change.replicate = Replicate::Command(command, &pieces);
        }
        slot.commit(change);
    }
}
