//! A chain's part of the native header, and its validator. docs/design.md has the byte layout.

use bytes::{Buf, BufMut};

use super::blocked::{Blocked, PAGE_LINES, PAIRED_FROM};
use super::{Native, lines};
use crate::base::error::{Error, Result};
use crate::base::memory::cache::LINE_BYTES;
use crate::sketch::filter::bloom::chain::{Chain, Scheme};
use crate::sketch::filter::bloom::layer::BloomLayer;
use crate::sketch::filter::params::MAX_LAYERS;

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
fn take_layer(input: &mut &[u8], expected: &BloomLayer<Blocked>) -> Result<BloomLayer<Blocked>> {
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
    let mut layer = BloomLayer::planned(layout, expected.store.capacity, stored_lines as usize * LINE_BYTES);
    layer.store.items = items;
    Ok(layer)
}
