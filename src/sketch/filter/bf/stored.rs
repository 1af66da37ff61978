//! The filter as the value of a key, and as a dump.

use std::ffi::CStr;

use either::Either;

use super::blueprint::Blueprint;
use super::layered::{Body, Layered};
use super::{BloomFilter, Form};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::memory::block::{Block, Mover};
use crate::sketch::filter::bloom::chain::Chain;
use crate::sketch::filter::bloom::native;
use crate::sketch::filter::bloom::redisbloom::{self, RedisBloom, encoding};
use crate::sketch::filter::dump::{self, Chunk, Dump};
use crate::sketch::filter::{layers, table};
use crate::sketch::stored::{RdbReader, RdbType, RdbWriter, Stored, overhead};

/// Holds a dump. It is also for a half-loaded filter in RedisBloom's format, a state that
/// RedisBloom's own type cannot express.
pub const BLOOMLINE_TYPE: RdbType = RdbType { name: c"bloomline", encoding: 1 };
pub const REDISBLOOM_TYPE: RdbType = RdbType { name: c"MBbloom--", encoding: encoding::ENCODING };

impl BloomFilter {
    #[inline]
    fn whole_redisbloom(&self) -> Option<&Chain<RedisBloom>> {
        let Some(Body::RedisBloom(chain)) = self.body() else { return None };
        self.check_whole().ok().map(|()| chain)
    }
}

impl Stored for BloomFilter {
    const NOUN: &'static str = "filter";
    const RDB_TYPES: &'static [RdbType] = &[BLOOMLINE_TYPE, REDISBLOOM_TYPE];

    #[inline]
    fn rdb_type(&self) -> RdbType {
        self.whole_redisbloom().map_or(BLOOMLINE_TYPE, |_| REDISBLOOM_TYPE)
    }

    fn save(&self, out: &mut dyn RdbWriter) {
        match self.whole_redisbloom() {
            Some(chain) => encoding::save(chain, out),
            None => dump::save(self, out),
        }
    }

    fn load(rdb_type: RdbType, encoding: u64, input: &mut dyn RdbReader, env: &dyn Env) -> Result<Self> {
        if rdb_type == BLOOMLINE_TYPE {
            return dump::load(rdb_type, encoding, input, env);
        }
        Ok(Self::of(Layered::whole(Body::RedisBloom(encoding::load(input, encoding, env)?), 0)))
    }

    fn duplicate(&self, env: &dyn Env) -> Result<Self> {
        match &self.0 {
            Form::Layered(layered) => layered.duplicate(env).map(Self::of),
            Form::Window(window) if window.waits_after().is_none() => {
                Ok(Self(Form::Window(window.duplicate(env)?)))
            }
            _ => dump::duplicate(self, env),
        }
    }

    #[inline]
    fn size(&self) -> u64 {
        overhead::<Self>().bytes
            + match &self.0 {
                Form::Small(small) => small.bits().bytes().len() as u64,
                Form::Layered(layered) => layered.cost().bytes,
                Form::Window(window) => window.bytes(),
            }
    }

    fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        match &self.0 {
            Form::Small(small) => Either::Left(Some(small.bits()).into_iter()),
            Form::Layered(layered) => Either::Right(layers::stores(layered.kind()).map(|it| it.bits.block())),
            Form::Window(_) => Either::Left(None.into_iter()),
        }
    }

    fn digest(&self, digest: impl FnMut(&[u8])) {
        match &self.0 {
            Form::Small(small) => small.layered().digest(digest),
            Form::Layered(layered) => layered.digest(digest),
            Form::Window(window) => window.digest(digest),
        }
    }

    fn defragment(&mut self, mover: &mut impl Mover) {
        match &mut self.0 {
            Form::Small(small) => small.defragment(mover),
            Form::Layered(layered) => layered.defragment(mover),
            Form::Window(window) => window.defragment(mover),
        }
    }

    fn has_many_blocks(&self) -> bool {
        matches!(self.0, Form::Window(_))
    }

    #[inline(always)]
    fn check_whole(&self) -> Result<()> {
        let waits_after = match &self.0 {
            Form::Small(_) => None,
            Form::Layered(layered) => (layered.missing > 0).then(|| layered.loaded_cursor()),
            Form::Window(window) => window.waits_after(),
        };
        waits_after.map_or(Ok(()), |cursor| Err(Error::HalfLoaded { family: "BF", cursor }))
    }

    #[inline]
    fn wake_time(&self) -> Option<u64> {
        let time = match (&self.0, self.body()) {
            (Form::Window(window), _) => window.wake_time(),
            (_, Some(Body::Generations(window))) => window.wake_time(),
            _ => None,
        };
        time.filter(|_| self.check_whole().is_ok())
    }

    #[inline]
    fn is_untidy(&self) -> bool {
        matches!(&self.0, Form::Window(window) if window.is_untidy() && window.waits_after().is_none())
    }

    fn tidy(&mut self) {
        if let Form::Window(window) = &mut self.0 {
            window.tidy();
        }
    }

    #[inline(always)]
    fn prefetch_for(item: &[u8]) {
        native::HINT.with(|hint| hint.prefetch_for(item));
        redisbloom::HINT.with(|hint| hint.prefetch_for(item));
        table::hint::prefetch_for(item);
    }
}

impl Dump for BloomFilter {
    const LOAD_COMMAND: &'static CStr = c"BF.LOADCHUNK";

    fn header(&self) -> Vec<u8> {
        match &self.0 {
            Form::Small(small) => small.layered().header(),
            Form::Layered(layered) => layered.header(),
            Form::Window(window) => window.header(),
        }
    }

    fn in_one_piece(&self) -> Option<Vec<u8>> {
        if let Form::Small(small) = &self.0 { Some(small.encode()) } else { None }
    }

    fn from_header(header: &[u8]) -> Result<impl FnOnce(&dyn Env) -> Result<Self> + use<>> {
        Blueprint::decode(header).map(|blueprint| move |env: &dyn Env| blueprint.build(env))
    }

    fn chunk_after(&self, cursor: u64) -> Result<Option<Chunk<'_>>> {
        match &self.0 {
            Form::Small(small) => Ok(small.layered().chunk_after(cursor)?.map(Chunk::into_owned)),
            Form::Layered(layered) => layered.chunk_after(cursor),
            Form::Window(window) => Ok(window.chunk_after(cursor)),
        }
    }

    fn is_past_the_end(&self, cursor: u64) -> bool {
        match &self.0 {
            Form::Window(window) => table::chunks::is_past_the_end(cursor, window.shards()),
            _ => cursor == u64::MAX,
        }
    }

    fn chunks(&self) -> impl Iterator<Item = Chunk<'_>> {
        match &self.0 {
            Form::Small(small) => {
                Either::Left(small.layered().chunks().next().map(Chunk::into_owned).into_iter())
            }
            Form::Layered(layered) => Either::Right(Either::Left(layered.chunks())),
            Form::Window(window) => Either::Right(Either::Right(window.chunks())),
        }
    }

    fn load_chunk(&mut self, cursor: u64, data: &[u8], env: &dyn Env) -> Result<bool> {
        self.write(|layered| layered.load_chunk(cursor, data), |window| window.load_chunk(cursor, data, env))
    }
}
