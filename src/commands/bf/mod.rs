//! The `BF` commands: Bloom filters.

mod add;
mod advance;
mod apply;
mod create;
mod info;
mod merge;
pub mod options;
mod settings;

use std::ffi::CStr;

use self::options::Options;
use super::filter;
use super::filter::family::{Events, Field, FilterFamily};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::parse;
use crate::host::{Arg, Family, Handles, KeyType, Reply, Server, Task};
use crate::sketch::filter::batch::{AddMode, Outcome};
use crate::sketch::filter::bf::BloomFilter;
use crate::sketch::filter::bf::blueprint::Blueprint;
use crate::sketch::filter::dump;
use crate::sketch::filter::params::{Estimate, Format};
use crate::sketch::stored::AofWriter;

impl KeyType for BloomFilter {
    fn on_wake() -> Option<Task> {
        Some(crate::host::task(advance::on_wake))
    }

    fn rewrite(&self, out: &mut dyn AofWriter) {
        dump::rewrite(self, out);
    }

    #[inline(always)]
    fn handles() -> &'static Handles<Self> {
        static HANDLES: Handles<BloomFilter> = Handles::new();
        &HANDLES
    }
}

impl FilterFamily for BloomFilter {
    const PREFIX: &'static str = "bf";
    const INSERT_COMMAND: &'static CStr = c"BF.INSERT";
    const BULK_ADD_COMMAND: &'static CStr = c"BF.BULKADD";
    const EVENTS: Events = Events {
        create: c"bloom.reserve",
        add: c"bloom.add",
        grow: c"bloom.grow",
        clear: c"bloom.clear",
        load_chunk: c"bloom.loadchunk",
    };
    const FIELDS: &'static [Field<Self>] = &info::FIELDS;
    const PLAIN_FIELDS: usize = 5;

    type Options = Options;

    #[inline(always)]
    fn create_for(
        options: &Options,
        items: impl Fn(Format) -> u64,
        server: Server,
        env: &dyn Env,
    ) -> Result<Self> {
        create::new_filter(options, items, server, env)
    }

    fn restarted(&self, env: &dyn Env) -> Result<Option<Self>> {
        Blueprint::like(self, env)?.build(env).map(Some)
    }

    #[inline(always)]
    fn try_add_single(&mut self, item: &[u8], _: AddMode, _: &dyn Env) -> Option<Outcome> {
        self.try_add_one(item).map(|changed| Outcome { done: 1, changed, ..Outcome::default() })
    }

    fn spell(&self) -> String {
        Options::spell(&self.params())
    }

    fn estimate(words: &[Arg], server: Server) -> Result<Estimate> {
        create::estimate(words, server)
    }

    /// A negative cursor counts as one past the end.
    fn scan_cursor(text: &[u8]) -> Result<u64> {
        Ok(parse::number::<i64>(text).ok_or(Error::ScanCursor)?.try_into().unwrap_or(u64::MAX))
    }

    fn end_of_dump() -> Reply<'static> {
        Reply::Bytes(Default::default())
    }

    /// AOF files of RedisBloom before 2.2 have the header at cursor 0.
    fn load_cursor(text: &[u8], _: Server) -> Result<u64> {
        parse::number::<i64>(text).ok_or(Error::LoadCursor)?.try_into().or(Err(Error::BadData))
    }
}

pub(crate) fn family() -> Family {
    let lists = [
        filter::commands::<BloomFilter>,
        create::commands,
        add::commands,
        info::commands,
        merge::commands,
        advance::commands,
        apply::commands,
    ];
    Family::of::<BloomFilter>(c"bloom", lists.iter().flat_map(|list| list()).collect(), &settings::SETTINGS)
}
