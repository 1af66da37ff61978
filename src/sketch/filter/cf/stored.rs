//! The filter as the value of a key, and as a dump.

use std::ffi::CStr;

use either::Either;

use super::{Body, DeletableFilter, NativeCf, header};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::memory::block::{Block, Mover};
use crate::sketch::filter::Filter;
use crate::sketch::filter::cuckoo::{self, Cuckoo};
use crate::sketch::filter::dump::{self, Chunk, Dump};
use crate::sketch::filter::params::Format;
use crate::sketch::filter::table::{chunks, hint};
use crate::sketch::stored::{RdbReader, RdbType, RdbWriter, Stored, overhead};

/// Holds a dump. It is also for a half-loaded filter in RedisBloom's format.
pub const NATIVE_CF_TYPE: RdbType = RdbType { name: c"bloomlnCF", encoding: 1 };
pub const REDISBLOOM_CF_TYPE: RdbType = RdbType { name: c"MBbloomCF", encoding: cuckoo::ENCODING };

impl DeletableFilter {
    /// Gives a native chunk the checksum of what it holds, so that fuzzing reaches the checks behind that.
    #[doc(hidden)]
    pub fn reseal_chunk(&self, cursor: u64, data: &mut [u8]) {
        if let Body::Native(native) = &self.0 {
            native.set.table.reseal(cursor, data);
        }
    }

    fn whole_cuckoo(&self) -> Option<&Cuckoo> {
        if let Body::RedisBloom(cuckoo) = &self.0 { cuckoo.check_whole().ok().map(|()| cuckoo) } else { None }
    }
}

impl Stored for DeletableFilter {
    const NOUN: &'static str = "filter";
    const RDB_TYPES: &'static [RdbType] = &[NATIVE_CF_TYPE, REDISBLOOM_CF_TYPE];

    fn rdb_type(&self) -> RdbType {
        self.whole_cuckoo().map_or(NATIVE_CF_TYPE, |_| REDISBLOOM_CF_TYPE)
    }

    fn save(&self, out: &mut dyn RdbWriter) {
        match self.whole_cuckoo() {
            Some(cuckoo) => cuckoo.save(out),
            None => dump::save(self, out),
        }
    }

    fn load(rdb_type: RdbType, encoding: u64, input: &mut dyn RdbReader, env: &dyn Env) -> Result<Self> {
        if rdb_type == NATIVE_CF_TYPE {
            return dump::load(rdb_type, encoding, input, env);
        }
        Ok(Self(Body::RedisBloom(Cuckoo::load(input, encoding, env)?)))
    }

    fn duplicate(&self, env: &dyn Env) -> Result<Self> {
        match &self.0 {
            Body::Native(_) if self.check_whole().is_err() => dump::duplicate(self, env),
            Body::Native(native) => {
                let mut copy = NativeCf::from_header(&native.header())?(env)?;
                copy.set.copy_from(&native.set, env).map(|()| Self(Body::Native(copy)))
            }
            Body::RedisBloom(cuckoo) => Ok(Self(Body::RedisBloom(cuckoo.duplicate(env)?))),
        }
    }

    #[inline]
    fn size(&self) -> u64 {
        overhead::<Self>().bytes
            + match &self.0 {
                Body::Native(native) => native.set.table.bytes(),
                Body::RedisBloom(cuckoo) => cuckoo.cost().bytes,
            }
    }

    /// Leaves out a native table's blocks. They fill whole size classes, so the allocator adds nothing to
    /// their size.
    fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        let cuckoo = if let Body::RedisBloom(cuckoo) = &self.0 { Some(cuckoo) } else { None };
        cuckoo.into_iter().flat_map(Cuckoo::blocks)
    }

    fn digest(&self, mut digest: impl FnMut(&[u8])) {
        match &self.0 {
            Body::Native(native) => {
                digest(&native.header());
                // Each chunk ends with its checksum.
                self.chunks().for_each(|chunk| digest(&chunk.data[chunk.data.len() - 8..]));
            }
            Body::RedisBloom(cuckoo) => cuckoo.digest(digest),
        }
    }

    fn defragment(&mut self, mover: &mut impl Mover) {
        match &mut self.0 {
            Body::Native(native) => native.set.table.defragment(mover),
            Body::RedisBloom(cuckoo) => cuckoo.defragment(mover),
        }
    }

    #[inline(always)]
    fn prefetch_for(item: &[u8]) {
        hint::prefetch_for(item);
        cuckoo::HINT.with(|hint| hint.prefetch_for(item));
    }

    #[inline(always)]
    fn writes_spoil_dumps(&self) -> bool {
        self.format() == Format::RedisBloom
    }

    fn has_many_blocks(&self) -> bool {
        self.format() == Format::Native
    }

    #[inline(always)]
    fn check_whole(&self) -> Result<()> {
        match &self.0 {
            Body::Native(native) => native
                .set
                .table
                .waits_after()
                .map_or(Ok(()), |cursor| Err(Error::HalfLoaded { family: "CF", cursor })),
            Body::RedisBloom(cuckoo) => cuckoo.check_whole(),
        }
    }
}

impl Dump for DeletableFilter {
    const LOAD_COMMAND: &'static CStr = c"CF.LOADCHUNK";

    fn header(&self) -> Vec<u8> {
        match &self.0 {
            Body::Native(native) => native.header(),
            Body::RedisBloom(cuckoo) => cuckoo.header(),
        }
    }

    fn from_header(bytes: &[u8]) -> Result<impl FnOnce(&dyn Env) -> Result<Self> + use<>> {
        let planned = match bytes.starts_with(header::MAGIC) {
            true => Either::Left(NativeCf::from_header(bytes)?),
            false => Either::Right(Cuckoo::decode_header(bytes)?),
        };
        Ok(move |env: &dyn Env| match planned {
            Either::Left(allocate) => allocate(env).map(|native| Self(Body::Native(native))),
            Either::Right(mut cuckoo) => cuckoo.allocate(env).map(|()| Self(Body::RedisBloom(cuckoo))),
        })
    }

    fn chunk_after(&self, cursor: u64) -> Result<Option<Chunk<'_>>> {
        Ok(match &self.0 {
            Body::Native(native) => native.set.table.chunk_after(cursor),
            Body::RedisBloom(cuckoo) => cuckoo.chunk_after(cursor),
        })
    }

    fn is_past_the_end(&self, cursor: u64) -> bool {
        matches!(&self.0, Body::Native(native) if chunks::is_past_the_end(cursor, native.set.table.shards()))
    }

    fn chunks(&self) -> impl Iterator<Item = Chunk<'_>> {
        match &self.0 {
            Body::Native(native) => Either::Left(native.set.table.chunks()),
            Body::RedisBloom(cuckoo) => Either::Right(cuckoo.chunks()),
        }
    }

    fn load_chunk(&mut self, cursor: u64, data: &[u8], env: &dyn Env) -> Result<bool> {
        match &mut self.0 {
            Body::Native(native) => native.set.load_chunk(cursor, data, env),
            Body::RedisBloom(cuckoo) => cuckoo.load_chunk(cursor, data),
        }
    }
}
