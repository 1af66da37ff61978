//! The header of a native filter. docs/design.md has the byte layout.

use bytes::{Buf, BufMut};

use super::NativeCf;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::sketch::filter::cf_params::CfParams;
use crate::sketch::filter::dump;
use crate::sketch::filter::params::{Format, MAX_EXPANSION};

/// As the start of RedisBloom's header, this would be an impossible count of items.
pub const MAGIC: &[u8] = b"bloomcf";
/// The two versions have the same fields. Only a distinct filter has the second, so that release 0.2.0 refuses it
/// and still opens the others.
const COUNTING: u8 = 1;
const DISTINCT: u8 = 2;

impl NativeCf {
    pub(super) fn header(&self) -> Vec<u8> {
        let design = self.set.table.design();
        dump::seal(MAGIC, if self.distinct { DISTINCT } else { COUNTING }, |out| {
            out.put_u64_le(design.seed);
            out.put_f64_le(design.error);
            out.put_u64_le(design.first.limit);
            out.put_u64_le(design.first.shards);
            out.put_u8(self.bucket_size);
            out.put_u16_le(self.max_iterations);
            out.put_u16_le(self.expansion);
            out.put_u64_le(self.deletes);
            out.put_u8(self.set.table.has_chunks().into());
        })
    }

    /// Checks a header, and returns the function that allocates its filter.
    pub(super) fn from_header(header: &[u8]) -> Result<impl FnOnce(&dyn Env) -> Result<Self> + use<>> {
        const OUT_OF_RANGE: Error = Error::Damaged("a parameter is out of range");
        let (version, mut input) = dump::unseal(MAGIC, DISTINCT, header)?;
        let (seed, error) = (input.try_get_u64_le()?, input.try_get_f64_le()?);
        let (capacity, shards) = (input.try_get_u64_le()?, input.try_get_u64_le()?);
        let (bucket_size, max_iterations, expansion) =
            (input.try_get_u8()?, input.try_get_u16_le()?, input.try_get_u16_le()?);
        let (deletes, has_chunks) = (input.try_get_u64_le()?, input.try_get_u8()? != 0);
        let sound = bucket_size > 0
            && max_iterations > 0
            && expansion <= MAX_EXPANSION
            && i64::try_from(seed | deletes).is_ok();
        if !sound || !input.is_empty() {
            return Err(OUT_OF_RANGE);
        }
        let (format, seed, distinct) = (Format::Native, Some(seed), version == DISTINCT);
        let params =
            CfParams { format, error, capacity, bucket_size, max_iterations, expansion, seed, distinct };
        let design = Self::design(&params, Some(shards)).or(Err(OUT_OF_RANGE))?;
        Ok(move |env: &dyn Env| {
            // Like a new filter, it needs room for its size at capacity.
            let mut native =
                Self { deletes, ..Self::allocate(&params, design, design.first.full_bytes(), env)? };
            if has_chunks {
                native.set.table.expect_chunks();
            }
            Ok(native)
        })
    }
}
