//! The native header and its validator. docs/design.md has the byte layout.

use std::num::NonZeroU32;

use bytes::{Buf, BufMut};

use super::blocked::{Blocked, PAGE_LINES, PAIRED_FROM};
use super::{Native, lines};
use crate::base::cache::LINE_BYTES;
use crate::base::error::{Error, Result};
use crate::sketch::filter::bloom::chain::{Chain, Scheme};
use crate::sketch::filter::bloom::layer::Layer;
use crate::sketch::filter::dump;
use crate::sketch::filter::params::{Format, MAX_LAYERS, Params};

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

pub fn put_chain(out: &mut Vec<u8>, chain: &Chain<Native>) {
    out.put_u16_le(chain.layers.len() as u16);
    for layer in &chain.layers {
        out.put_u64_le(lines(layer));
        out.put_u64_le(layer.store.items);
        out.put_u8(layer.layout.probes);
        out.put_u8(layer.layout.words);
    }
}

/// Decodes a chain without allocating its bits. Its first layer holds `capacity` items.
pub fn take_chain(input: &mut &[u8], scheme: Native, capacity: u64) -> Result<Chain<Native>> {
    let count = usize::from(input.try_get_u16_le()?);
    if !(1..=MAX_LAYERS).contains(&count) {
        return Err(Error::Damaged("the number of layers is out of range"));
    }
    let mut layers = Vec::with_capacity(count);
    for depth in 0..count {
        let expected = match layers.last() {
            Some(newest) => scheme.next_layer(newest, depth)?,
            None => scheme.plan_layer(capacity, 0),
        };
        layers.push(take_layer(input, &expected)?);
    }
    Ok(Chain { scheme, layers: layers.into() })
}

/// Decodes a layer with its stored size and layout. They need only be close to `expected`, so that
/// stored filters still load if the sizing model is refined.
fn take_layer(input: &mut &[u8], expected: &Layer<Blocked>) -> Result<Layer<Blocked>> {
    let (stored_lines, items) = (input.try_get_u64_le()?, input.try_get_u64_le()?);
    let layout = Blocked { probes: input.try_get_u8()?, words: input.try_get_u8()? };
    let plausible = stored_lines.abs_diff(lines(expected)) <= lines(expected) / 32
        && (stored_lines < PAIRED_FROM || stored_lines.is_multiple_of(PAGE_LINES))
        && layout.probes == expected.layout.probes
        && layout.words.abs_diff(expected.layout.words) <= 1
        && (1..=8).contains(&layout.words);
    if !plausible {
        return Err(Error::Damaged("a layer's size does not fit its capacity and error rate"));
    }
    if items > expected.store.capacity {
        return Err(Error::Damaged("a layer holds more items than its capacity"));
    }
    let mut layer = Layer::planned(layout, expected.store.capacity, stored_lines as usize * LINE_BYTES);
    layer.store.items = items;
    Ok(layer)
}
