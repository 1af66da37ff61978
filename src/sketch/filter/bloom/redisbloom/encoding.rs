//! RedisBloom's two encodings, the dump header and the RDB value, and the validator that they share.

use bytes::{Buf, BufMut};

use super::{Classic, EXACT_SIZES, HASH_64, NON_SCALING, RedisBloom};
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::bits::Bits;
use crate::base::memory::cost::{Cost, MAX_BYTES};
use crate::sketch::filter::bloom::chain::Chain;
use crate::sketch::filter::bloom::layer::BloomLayer;
use crate::sketch::filter::params::{DEFAULT_EXPANSION, MAX_LAYERS};
use crate::sketch::stored::{RdbReader, RdbWriter};

/// The RDB encoding that is written. The one before it has no expansion.
pub const ENCODING: u64 = 4;

/// A layer's fields as they are stored, unchecked.
struct Record {
    items: u64,
    capacity: u64,
    bits: u64,
    log_bits: u64,
    hashes: u64,
    error: f64,
    bits_per_item: f64,
}

impl Record {
    /// The bits that probes range over. Early releases stored 0 for a power-of-two layer.
    fn checked_bits(&self) -> Result<u64> {
        let bits = if self.log_bits > 0 { 1 << self.log_bits.min(63) } else { self.bits };
        let agrees = [0, bits, bits.max(8), bits.max(64)].contains(&self.bits);
        if !(self.error > 0.0 && self.error < 1.0) {
            return Err(Error::Damaged("a layer's error rate is out of range"));
        }
        let expected = super::bits_per_item(self.error);
        if !(0.999..1.001).contains(&(self.bits_per_item / expected))
            || self.hashes != u64::from(super::hashes(self.bits_per_item))
        {
            return Err(Error::Damaged("a layer's number of hashes does not fit its error rate"));
        }
        let wanted = self.capacity as f64 * expected;
        let sized = (wanted * 0.99 - 8.0..=wanted * 2.02 + 64.0).contains(&(bits as f64));
        if !agrees || !sized || self.capacity == 0 || bits == 0 || bits.max(self.capacity) / 8 > MAX_BYTES {
            return Err(Error::Damaged("a layer's size does not fit its capacity and error rate"));
        }
        Ok(bits)
    }

    /// A layer of `bytes` bytes that has no memory yet.
    fn into_layer(self, bytes: u64) -> Result<BloomLayer<Classic>> {
        let bits = self.checked_bits()?;
        // A power-of-two layer of a few bits was rounded up to a byte, and later to a word.
        let padded = self.log_bits > 0 && bits < 64 && [bits.div_ceil(8), 8].contains(&bytes);
        if bytes.checked_mul(8) != Some(bits) && !padded {
            return Err(Error::Damaged("a layer's bytes and bits disagree"));
        }
        if self.items > self.capacity {
            return Err(Error::Damaged("a layer holds more items than its capacity"));
        }
        let layout =
            Classic::new(bits, self.log_bits as u8, self.hashes as u32, self.error, self.bits_per_item);
        let mut layer = BloomLayer::planned(layout, self.capacity, bytes as usize);
        layer.store.items = self.items;
        Ok(layer)
    }
}

fn checked_scheme(layers: u64, options: u64, expansion: u64) -> Result<RedisBloom> {
    if !(1..=MAX_LAYERS as u64).contains(&layers) {
        return Err(Error::Damaged("the number of layers is out of range"));
    }
    if options & u64::from(HASH_64) == 0 && options < 16 {
        return Err(Error::OldHash);
    }
    if options & !u64::from(EXACT_SIZES | HASH_64 | NON_SCALING) != 0 {
        return Err(Error::Damaged("the filter has unknown options"));
    }
    let expansion = u32::try_from(expansion).map_err(|_| Error::Damaged("the expansion is out of range"))?;
    let scheme = RedisBloom { options: options as u32, expansion };
    if scheme.scales() && expansion == 0 {
        return Err(Error::Damaged("the expansion is out of range"));
    }
    Ok(scheme)
}

fn checked_chain(
    scheme: RedisBloom,
    layers: Vec<BloomLayer<Classic>>,
    items: u64,
) -> Result<Chain<RedisBloom>> {
    // Each layer has at most half the rate of the one before. A looser one would count items without bits
    // for them, until the count at the start of the header could read as a native header's magic.
    if layers.iter().skip(1).any(|layer| layer.layout.error > 0.5) {
        return Err(Error::Damaged("a layer's error rate is out of range"));
    }
    let chain = Chain { scheme, layers: layers.into() };
    if chain.items() != items {
        return Err(Error::Damaged("the item counts of the filter and its layers disagree"));
    }
    Ok(chain)
}

/// What RedisBloom 8.8 requires in the `bits` field.
fn stored_bits(layer: &BloomLayer<Classic>) -> u64 {
    if layer.layout.log_bits > 0 { layer.store.bits.len() as u64 * 8 } else { layer.layout.bits }
}

pub fn encode_header(chain: &Chain<RedisBloom>) -> Vec<u8> {
    let mut out = Vec::with_capacity(20 + 53 * chain.layers.len());
    out.put_u64_le(chain.items());
    out.put_u32_le(chain.layers.len() as u32);
    out.put_u32_le(chain.scheme.options);
    out.put_u32_le(chain.scheme.expansion);
    for layer in &chain.layers {
        out.put_u64_le(layer.store.bits.len() as u64);
        out.put_u64_le(stored_bits(layer));
        out.put_u64_le(layer.store.items);
        out.put_f64_le(layer.layout.error);
        out.put_f64_le(layer.layout.bits_per_item);
        out.put_u32_le(layer.layout.hashes);
        out.put_u64_le(layer.store.capacity);
        out.put_u8(layer.layout.log_bits);
    }
    out
}

/// Decodes a chain without allocating its bits. A header has no version field, so its length is used to
/// tell which release wrote it.
pub fn decode_header(header: &[u8]) -> Result<Chain<RedisBloom>> {
    let mut input = header;
    if header.len() < 16 {
        return Err(Error::BadData);
    }
    let (items, count, options) = (input.get_u64_le(), u64::from(input.get_u32_le()), input.get_u32_le());
    let (expansion, capacity_bytes) = match input.len() as u64 {
        len if len == 4 + 53 * count => (input.get_u32_le(), 8),
        len if len == 4 + 49 * count => (input.get_u32_le(), 4),
        len if len == 49 * count => (DEFAULT_EXPANSION.into(), 4),
        _ => return Err(Error::BadData),
    };
    let scheme = checked_scheme(count, options.into(), expansion.into())?;
    let mut layers = Vec::with_capacity(count as usize);
    for _ in 0..count {
        let bytes = input.get_u64_le();
        let record = Record {
            bits: input.get_u64_le(),
            items: input.get_u64_le(),
            error: input.get_f64_le(),
            bits_per_item: input.get_f64_le(),
            hashes: input.get_u32_le().into(),
            capacity: input.get_uint_le(capacity_bytes),
            log_bits: input.get_u8().into(),
        };
        layers.push(record.into_layer(bytes)?);
    }
    checked_chain(scheme, layers, items)
}

pub fn save(chain: &Chain<RedisBloom>, out: &mut dyn RdbWriter) {
    out.unsigned(chain.items());
    out.unsigned(chain.layers.len() as u64);
    out.unsigned(chain.scheme.options.into());
    out.unsigned(chain.scheme.expansion.into());
    for layer in &chain.layers {
        out.unsigned(layer.store.capacity);
        out.double(layer.layout.error);
        out.unsigned(layer.layout.hashes.into());
        out.double(layer.layout.bits_per_item);
        out.unsigned(stored_bits(layer));
        out.unsigned(layer.layout.log_bits.into());
        out.bytes(layer.store.bits.bytes());
        out.unsigned(layer.store.items);
    }
}

pub fn load(input: &mut dyn RdbReader, encoding: u64, env: &dyn Env) -> Result<Chain<RedisBloom>> {
    match encoding {
        3 | ENCODING => {}
        // These encodings have no options field, and so no way to name the 64-bit hash.
        0 | 1 => return Err(Error::OldHash),
        _ => return Err(Error::UnknownEncoding(encoding)),
    }
    let (items, count, options) = (input.unsigned()?, input.unsigned()?, input.unsigned()?);
    let expansion = if encoding == ENCODING { input.unsigned()? } else { DEFAULT_EXPANSION.into() };
    let scheme = checked_scheme(count, options, expansion)?;
    let (mut layers, mut held) = (Vec::with_capacity(count as usize), 0);
    for _ in 0..count {
        let mut record = Record {
            capacity: input.unsigned()?,
            error: input.double()?,
            hashes: input.unsigned()?,
            bits_per_item: input.double()?,
            bits: input.unsigned()?,
            log_bits: input.unsigned()?,
            items: 0,
        };
        env::admit(env, Cost::of_block(record.checked_bits()?.div_ceil(8)), held)?;
        let bytes = input.bytes()?;
        record.items = input.unsigned()?;
        let mut layer = record.into_layer(bytes.len() as u64)?;
        layer.store.bits = Bits::adopt(bytes);
        held += layer.cost().bytes;
        layers.push(layer);
    }
    let mut chain = checked_chain(scheme, layers, items)?;
    // RedisBloom has bits without a count after it loads a dump that was taken under writes. A filter that
    // counts no items is dumped without its bits.
    for BloomLayer { store, .. } in chain.layers.iter_mut().filter(|layer| layer.store.items == 0) {
        store.items = store.bits.bytes().iter().fold(0, |any, byte| any | byte).min(1).into();
    }
    RedisBloom::check_limits(&chain, env).map(|()| chain)
}
