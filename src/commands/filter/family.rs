//! What the shared commands need to know of a type of filter.

use std::ffi::CStr;

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::commands::syntax::{self, ITEMS, Keyword};
use crate::host::{Arg, KeyType, Reply, Server};
use crate::sketch::filter::Filter;
use crate::sketch::filter::batch::{AddMode, Outcome};
use crate::sketch::filter::dump::Dump;
use crate::sketch::filter::params::{Estimate, Format};

/// The event of a filter that has moved on with the clock.
pub const ADVANCE_EVENT: &CStr = c"bloom.advance";

pub struct Events {
    pub create: &'static CStr,
    pub add: &'static CStr,
    pub grow: &'static CStr,
    pub clear: &'static CStr,
    pub load_chunk: &'static CStr,
}

/// A field of the INFO command: its selector, its name and its value.
pub type Field<F> = (&'static CStr, &'static CStr, fn(&F, &dyn Env) -> Reply<'static>);

/// The options of a command that adds items, and may create a filter for them.
pub trait AddOptions: Copy + Default + PartialEq + 'static {
    const KEYWORDS: &'static [Keyword<Self>];

    /// Takes an option with its value.
    fn take<'a>(&mut self, word: &[u8], words: &mut impl Iterator<Item = &'a [u8]>) -> Result<()> {
        syntax::take(Self::KEYWORDS, self, word, words)?.then_some(()).ok_or(Error::UnknownArgument)
    }

    /// Reads options up to and including `ITEMS`.
    fn of_insert<'a>(words: &mut impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let mut options = Self::default();
        loop {
            let word = words.next().ok_or(Error::Arity)?;
            if ITEMS.matches(word) {
                return Ok(options);
            }
            options.take(word, words)?;
        }
    }

    /// RedisBloom guesses at options that we refuse, and replicates them as they were typed.
    fn of_replayed_insert<'a>(words: &mut impl Iterator<Item = &'a [u8]>) -> Result<Self>;

    fn no_create(&self) -> bool;

    /// Whether an item that a window has already keeps its time.
    fn no_renew(&self) -> bool {
        false
    }

    /// The time at which the primary ran the command. A time that a client sends is not trusted.
    fn time(&self) -> Option<u64> {
        None
    }

    /// The primary's time at the end of a long call, when it added the items a second time.
    fn renewal_time(&self) -> Option<u64> {
        None
    }
}

pub(crate) trait FilterFamily: Filter + Dump + KeyType {
    /// What the names of its commands start with.
    const PREFIX: &'static str;
    const INSERT_COMMAND: &'static CStr;
    const BULK_ADD_COMMAND: &'static CStr;
    const EVENTS: Events;
    const FIELDS: &'static [Field<Self>];
    /// How many of those are RedisBloom's. Plain INFO has no others, because clients fail on them.
    const PLAIN_FIELDS: usize;

    type Options: AddOptions;

    /// The filter that a write creates. Unless the options have a capacity, it has room for the `items` that the
    /// call brings.
    fn create_for(
        options: &Self::Options,
        items: impl Fn(Format) -> u64,
        server: Server,
        env: &dyn Env,
    ) -> Result<Self>;
    /// An empty filter with the same parameters, and with its clock at the present.
    fn restarted(&self, _: &dyn Env) -> Result<Option<Self>> {
        Ok(None)
    }
    /// Refuses options whose promise this filter cannot keep. Those that only describe a new filter are ignored.
    #[inline(always)]
    fn check_options(&self, _: &Self::Options) -> Result<()> {
        Ok(())
    }
    /// The options that create just this filter, whatever a server's settings.
    fn spell(&self) -> String;
    /// What RESERVE would take, from its arguments after the key.
    fn estimate(words: &[Arg], server: Server) -> Result<Estimate>;

    /// Adds one item without the set-up of a batch. `None` means that nothing was done, and a batch is needed.
    /// On Zen 3 this makes a single BF.ADD 10 to 20% quicker, and a CF.ADD about 35%.
    fn try_add_single(&mut self, item: &[u8], mode: AddMode, env: &dyn Env) -> Option<Outcome>;

    /// [`Filter::add_batch`], for a filter that has more than one way to add.
    #[inline(always)]
    fn add_as(&mut self, items: &[&[u8]], answers: &mut [bool], _: AddMode, env: &dyn Env) -> Outcome {
        self.add_batch(items, answers, env)
    }

    /// The cursor of SCANDUMP.
    fn scan_cursor(text: &[u8]) -> Result<u64>;
    /// What SCANDUMP sends in place of data at the end.
    fn end_of_dump() -> Reply<'static>;
    fn load_cursor(text: &[u8], server: Server) -> Result<u64>;
}
