//! The filter as the value of a key.

use super::blueprint::Blueprint;
use super::{BloomFilter, Body};
use crate::base::block::{Block, Mover};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::sketch::filter::bloom::hint;
use crate::sketch::filter::bloom::redisbloom::encoding;
use crate::sketch::filter::dump::{self, Dump};
use crate::sketch::stored::{AofWriter, RdbReader, RdbType, RdbWriter, Stored};

/// Holds a dump. It is also for a half-loaded filter in RedisBloom's format, a state that
/// RedisBloom's own type cannot express.
pub const BLOOMLINE_TYPE: RdbType = RdbType { name: c"bloomline", encoding: 1 };
pub const REDISBLOOM_TYPE: RdbType = RdbType { name: c"MBbloom--", encoding: encoding::ENCODING };

impl Stored for BloomFilter {
    const NOUN: &'static str = "filter";
    const RDB_TYPES: &'static [RdbType] = &[BLOOMLINE_TYPE, REDISBLOOM_TYPE];

    fn rdb_type(&self) -> RdbType {
        match self.body {
            Body::RedisBloom(_) if self.missing == 0 => REDISBLOOM_TYPE,
            _ => BLOOMLINE_TYPE,
        }
    }

    fn save(&self, out: &mut dyn RdbWriter) {
        match &self.body {
            Body::RedisBloom(chain) if self.missing == 0 => encoding::save(chain, out),
            _ => dump::save(self, out),
        }
    }

    fn load(rdb_type: RdbType, encoding: u64, input: &mut dyn RdbReader, env: &dyn Env) -> Result<Self> {
        if rdb_type == BLOOMLINE_TYPE {
            return dump::load(rdb_type, encoding, input, env);
        }
        Ok(Self { body: Body::RedisBloom(encoding::load(input, encoding, env)?), missing: 0, dump_epoch: 0 })
    }

    fn rewrite(&self, out: &mut dyn AofWriter) {
        dump::rewrite(self, out);
    }

    fn duplicate(&self, env: &dyn Env) -> Result<Self> {
        let mut copy = Blueprint::decode(&self.header())?.build(env)?;
        for (index, ours) in self.stores().enumerate() {
            if let Some(theirs) = copy.kind_mut().store_mut(index) {
                ours.copy_into(theirs.bits.bytes_mut());
            }
        }
        copy.missing = self.missing;
        Ok(copy)
    }

    fn size(&self) -> u64 {
        self.cost().bytes
    }

    fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        self.stores().map(|store| store.bits.block())
    }

    fn digest(&self, mut digest: impl FnMut(&[u8])) {
        digest(&self.header());
        digest(&self.missing.to_le_bytes());
        self.stores().for_each(|store| digest(&store.digest().to_le_bytes()));
    }

    fn defragment(&mut self, mover: &mut impl Mover) {
        match &mut self.body {
            Body::Native(chain) => chain.defragment(mover),
            Body::Window(window) => window.defragment(mover),
            Body::RedisBloom(chain) => chain.defragment(mover),
        }
    }

    #[inline]
    fn check_whole(&self) -> Result<()> {
        if self.missing == 0 {
            Ok(())
        } else {
            Err(Error::HalfLoaded { family: "BF", cursor: self.loaded_cursor() })
        }
    }

    #[inline(always)]
    fn wake_time(&self) -> Option<u64> {
        self.kind().wake_time()
    }

    #[inline(always)]
    fn prefetch_for(item: &[u8]) {
        hint::prefetch_for(item);
    }
}
