//! The start of every native `BF` header: its version and the filter's parameters. docs/design.md has the layout.

use std::num::NonZeroU32;

use bytes::{Buf, BufMut};

use super::dump;
use super::params::{Format, Params};
use crate::base::error::{Error, Result};

/// Distinguishes a native header from RedisBloom's, where these bytes would be an impossible item count.
pub const MAGIC: &[u8] = b"bloomln";
/// What follows the parameters: Bloom layers that wait for chunks, a window of fingerprints, or a small
/// filter with its bits.
pub const LAYERS_VERSION: u8 = 1;
pub const WINDOW_VERSION: u8 = 2;
pub const WHOLE_VERSION: u8 = 3;

/// Writes the parameters, then `body`, then a checksum of both.
pub fn encode(version: u8, params: &Params, dump_epoch: u32, body: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    dump::seal(MAGIC, version, |out| {
        out.put_u64_le(params.seed.unwrap_or_default());
        out.put_f64_le(params.error);
        out.put_u64_le(params.capacity);
        out.put_u16_le(params.expansion);
        out.put_u32_le(params.window.map_or(0, NonZeroU32::get));
        out.put_u32_le(dump_epoch);
        body(out);
    })
}

/// Returns the version, the checked parameters, the dump epoch and the body.
pub fn decode(header: &[u8]) -> Result<(u8, Params, u32, &[u8])> {
    let (version, mut input) = dump::unseal(MAGIC, WHOLE_VERSION, header)?;
    let (seed, error, capacity) = (input.try_get_u64_le()?, input.try_get_f64_le()?, input.try_get_u64_le()?);
    let (expansion, window, dump_epoch) =
        (input.try_get_u16_le()?, input.try_get_u32_le()?, input.try_get_u32_le()?);
    let params = Params {
        format: Format::Native,
        error,
        capacity,
        expansion,
        scaling: expansion > 0,
        seed: Some(seed),
        window: NonZeroU32::new(window),
    };
    if params.check().is_err() || i64::try_from(seed).is_err() {
        return Err(Error::Damaged("a parameter is out of range"));
    }
    Ok((version, params, dump_epoch, input))
}
