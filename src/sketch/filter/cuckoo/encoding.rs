//! RedisBloom's two encodings: the dump header and the RDB value. Numbers are little-endian.
//!
//! ```text
//! header  items, buckets, deletes, layers (8 bytes each), bucket size, iterations, expansion (2 each)
//! RDB     layers, buckets, items, deletes, bucket size, iterations, expansion, { buckets, bytes }...
//! ```

use bytes::{Buf, BufMut};

use super::Cursors;
use super::geometry::Geometry;
use super::{Cuckoo, scan};
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::bits::Bits;
use crate::sketch::filter::layers::Layers;
use crate::sketch::stored::{RdbReader, RdbWriter};

/// The encoding of the RDB type `MBbloomCF` that is read and written.
pub const ENCODING: u64 = 4;

const HEADER_BYTES: usize = 38;
/// Releases 2.2.0 to 2.2.10 append an address, which means nothing to a reader.
const EARLY_HEADER_BYTES: usize = 46;
const OLD_HASH_HEADER_BYTES: usize = 32;

const OLD_HASH: Error = Error::Message(
    "ERR the cuckoo filter uses the 32-bit hash of RedisBloom 2.0 and earlier, which Bloomline cannot read",
);
const LOSSY_DUMP: Error = Error::Message(
    "ERR the dump is from RedisBloom 2.2.0 to 2.2.10, and some of those releases leave items out once a \
     cuckoo filter with an EXPANSION over 1 has grown; load an RDB file instead",
);

impl Cuckoo {
    pub fn header(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(EARLY_HEADER_BYTES);
        for field in [self.items, self.layers[0].buckets(), self.deletes, self.layers.len() as u64] {
            out.put_u64_le(field);
        }
        self.options().into_iter().for_each(|field| out.put_u16_le(field));
        // A copy of a half-loaded filter must read the cursors that are still to come in the same way.
        if self.missing > 0 && self.cursors != Cursors::Bytes {
            out.resize(EARLY_HEADER_BYTES, 0);
        }
        out
    }

    /// The filter that a header describes, without memory. Unless it is empty, it will wait for its chunks.
    pub fn decode_header(mut header: &[u8]) -> Result<Self> {
        let early = match header.len() {
            HEADER_BYTES => false,
            EARLY_HEADER_BYTES => true,
            OLD_HASH_HEADER_BYTES => return Err(OLD_HASH),
            _ => return Err(Error::Message("Invalid header")),
        };
        let [items, buckets, deletes, layers] = std::array::from_fn(|_| header.get_u64_le());
        let options = std::array::from_fn(|_| header.get_u16_le().into());
        let geometry = Geometry::checked(layers, buckets, options)
            .map_err(|_| Error::Message("Couldn't create filter!"))?;
        // Up to 2.2.6, a dump has only as much of each layer as the first one holds. The header does
        // not tell those releases from the next four.
        if early && items > 0 && layers > 1 && geometry.expansion > 1 {
            return Err(LOSSY_DUMP);
        }
        let planned = Self::planned(geometry, layers as usize)?;
        let missing = if items == 0 { 0 } else { planned.extent() };
        let cursors = if early { Cursors::Unknown } else { Cursors::Bytes };
        Ok(Self { items, deletes, missing, cursors, ..planned })
    }

    /// Writes a whole filter. This encoding cannot say that one is half-loaded.
    pub fn save(&self, out: &mut dyn RdbWriter) {
        for field in [self.layers.len() as u64, self.layers[0].buckets(), self.items, self.deletes] {
            out.unsigned(field);
        }
        self.options().into_iter().for_each(|field| out.unsigned(field.into()));
        for layer in &self.layers {
            out.unsigned(layer.buckets());
            out.bytes(layer.store.bits.bytes());
        }
    }

    pub fn load(input: &mut dyn RdbReader, encoding: u64, env: &dyn Env) -> Result<Self> {
        match encoding {
            ENCODING => {}
            1 | 3 => return Err(OLD_HASH),
            _ => return Err(Error::UnknownEncoding(encoding)),
        }
        let mut next = || input.unsigned();
        let (count, buckets, _items, deletes) = (next()?, next()?, next()?, next()?);
        let geometry = Geometry::checked(count, buckets, [next()?, next()?, next()?])?;
        geometry.check_size(count as usize)?;
        let (mut layers, mut held) = (Vec::new(), 0);
        for depth in 0..count as usize {
            let mut layer = geometry.plan_layer(depth)?;
            if input.unsigned()? != layer.buckets() {
                return Err(Error::Damaged("a layer's buckets do not fit the filter's expansion"));
            }
            env.check_string(layer.store.capacity)?;
            env::admit(env, layer.cost(), held)?;
            let bytes = input.bytes()?;
            if bytes.len() as u64 != layer.store.capacity {
                return Err(Error::Damaged("a layer's bytes and buckets disagree"));
            }
            layer.store.items = scan::occupied(&bytes);
            layer.store.bits = Bits::adopt(bytes);
            held += layer.cost().bytes;
            layers.push(layer);
        }
        let filter = Self::of_layers(geometry, layers.into());
        Ok(Self { items: filter.occupied(), deletes, ..filter })
    }

    fn options(&self) -> [u16; 3] {
        [self.geometry.bucket_size.into(), self.geometry.max_iterations, self.geometry.expansion]
    }
}
