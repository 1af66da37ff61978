//! The `CF` commands: filters that can delete.

mod add;
mod create;
mod delete;
mod info;
pub mod options;
mod settings;
mod values;

use std::ffi::CStr;

use self::options::CfOptions;
use super::filter;
use super::filter::family::{Events, Field, FilterFamily};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::parse;
use crate::host::{Arg, Family, Handles, KeyType, Reply, Server};
use crate::sketch::filter::Filter;
use crate::sketch::filter::batch::{AddMode, Outcome};
use crate::sketch::filter::cf::DeletableFilter;
use crate::sketch::filter::dump;
use crate::sketch::filter::params::{Estimate, Format};
use crate::sketch::stored::AofWriter;

const BAD_CURSOR: Error = Error::Message("Invalid position");
const NOT_DISTINCT: Error =
    Error::Message("ERR the filter counts repeats, so it cannot take DISTINCT; rebuild it as a distinct one");

impl KeyType for DeletableFilter {
    fn rewrite(&self, out: &mut dyn AofWriter) {
        dump::rewrite(self, out);
    }

    #[inline(always)]
    fn handles() -> &'static Handles<Self> {
        static HANDLES: Handles<DeletableFilter> = Handles::new();
        &HANDLES
    }
}

impl FilterFamily for DeletableFilter {
    const PREFIX: &'static str = "cf";
    const INSERT_COMMAND: &'static CStr = c"CF.INSERT";
    const BULK_ADD_COMMAND: &'static CStr = c"CF.BULKADD";
    const EVENTS: Events = Events {
        create: c"cuckoo.reserve",
        add: c"cuckoo.add",
        grow: c"cuckoo.grow",
        clear: c"cuckoo.clear",
        load_chunk: c"cuckoo.loadchunk",
    };
    const FIELDS: &'static [Field<Self>] = &info::FIELDS;
    const PLAIN_FIELDS: usize = 8;

    type Options = CfOptions;

    fn create_for(
        options: &CfOptions,
        items: impl Fn(Format) -> u64,
        server: Server,
        env: &dyn Env,
    ) -> Result<Self> {
        Self::create(&create::params_for(options, items, server)?, env)
    }

    #[inline(always)]
    fn try_add_single(&mut self, item: &[u8], mode: AddMode, env: &dyn Env) -> Option<Outcome> {
        if mode.past_full {
            None
        } else if mode.only_absent && self.contains_one(item, env) {
            Some(Outcome { done: 1, left_out: true, ..Outcome::default() })
        } else {
            Some(self.add_one(item, settings::max_layers(), env))
        }
    }

    #[inline(always)]
    fn check_options(&self, options: &CfOptions) -> Result<()> {
        if options.distinct && !self.is_distinct() { Err(NOT_DISTINCT) } else { Ok(()) }
    }

    fn spell(&self) -> String {
        CfOptions::spell(&self.params())
    }

    fn estimate(words: &[Arg], _: Server) -> Result<Estimate> {
        Self::estimate(&CfOptions::of_reserve(words.iter().map(Arg::bytes))?.params(settings::defaults())?)
    }

    #[inline(always)]
    fn add_as(&mut self, items: &[&[u8]], added: &mut [bool], mode: AddMode, env: &dyn Env) -> Outcome {
        self.add_batch_as(items, added, mode, settings::max_layers(), env)
    }

    fn scan_cursor(text: &[u8]) -> Result<u64> {
        parse::natural(text).ok_or(BAD_CURSOR)
    }

    fn end_of_dump() -> Reply<'static> {
        Reply::Null
    }

    /// AOF files of early RedisBloom releases have the header at cursor 0.
    fn load_cursor(text: &[u8], server: Server) -> Result<u64> {
        parse::natural(text).filter(|&cursor| cursor > 0 || server.is_replay()).ok_or(BAD_CURSOR)
    }
}

pub(crate) fn family() -> Family {
    let lists = [
        filter::commands::<DeletableFilter>,
        create::commands,
        add::commands,
        delete::commands,
        info::commands,
    ];
    let commands = lists.iter().flat_map(|list| list()).map(|command| command.since(c"0.2.0"));
    Family::of::<DeletableFilter>(c"cuckoo", commands.collect(), &settings::SETTINGS)
}
