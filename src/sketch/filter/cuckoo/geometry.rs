//! The parameters that a filter keeps for life, and the sizes of its layers that follow from them.

use super::layer::CuckooLayer;
use crate::base::error::{Error, Result};
use crate::base::memory::cost::MAX_BYTES;
use crate::sketch::filter::cf_params::CfParams;
use crate::sketch::filter::params::MAX_EXPANSION;

/// The most that RedisBloom's `cf-max-expansions` allows.
pub const MAX_LAYERS: usize = 65_536;

/// RedisBloom's searches cut a byte offset to 32 bits, so it loses items in a larger layer.
const MAX_LAYER_BYTES: u64 = 1 << 32;

pub const LAYER_TOO_LARGE: Error = Error::Refused(
    "ERR a layer of a cuckoo filter in RedisBloom's format cannot pass 4 GiB, because RedisBloom loses items \
     in it; use the native format",
);

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// The logarithm of the first layer's buckets.
    log_buckets: u8,
    pub bucket_size: u8,
    pub max_iterations: u16,
    /// A power of two, or 0 for a filter that does not grow.
    pub expansion: u16,
}

impl Geometry {
    pub fn of(params: &CfParams) -> Result<Self> {
        let &CfParams { bucket_size, max_iterations, expansion, .. } = params;
        if bucket_size == 0 || max_iterations == 0 {
            return Err(Error::Message("ERR BUCKETSIZE and MAXITERATIONS must be at least 1"));
        }
        if expansion > MAX_EXPANSION {
            return Err(Error::ExpansionRange { most: MAX_EXPANSION });
        }
        if params.capacity > MAX_BYTES {
            return Err(Error::TooLarge { most: MAX_BYTES });
        }
        let expansion = params.rounded_expansion();
        Ok(Self { log_buckets: params.buckets().ilog2() as u8, bucket_size, max_iterations, expansion })
    }

    /// Checks the stored fields of a filter of `layers` layers.
    pub fn checked(
        layers: u64,
        buckets: u64,
        [bucket_size, iterations, expansion]: [u64; 3],
    ) -> Result<Self> {
        if !(1..=MAX_LAYERS as u64).contains(&layers) {
            return Err(Error::Damaged("the number of layers is out of range"));
        }
        if !buckets.is_power_of_two() {
            return Err(Error::Damaged("the number of buckets is not a power of two"));
        }
        let (Ok(bucket_size @ 1..), Ok(max_iterations @ 1..)) =
            (bucket_size.try_into(), iterations.try_into())
        else {
            return Err(Error::Damaged("the bucket size or the number of iterations is out of range"));
        };
        match u16::try_from(expansion) {
            Ok(0) if layers > 1 => Err(Error::Damaged("a filter that cannot grow has several layers")),
            Ok(expansion) if expansion == 0 || expansion.is_power_of_two() => {
                Ok(Self { log_buckets: buckets.ilog2() as u8, bucket_size, max_iterations, expansion })
            }
            _ => Err(Error::Damaged("the expansion is out of range")),
        }
    }

    /// Refuses a chain of `layers` layers, at least one, if it or its newest layer is too large.
    pub fn check_size(self, layers: usize) -> Result<()> {
        self.buckets(layers - 1)?;
        if self.extent(layers) > MAX_BYTES { Err(Error::TooLarge { most: MAX_BYTES }) } else { Ok(()) }
    }

    /// The layer at `depth`, without memory.
    pub fn plan_layer(self, depth: usize) -> Result<CuckooLayer> {
        Ok(CuckooLayer::planned(self.buckets(depth)?, self.bucket_size))
    }

    fn buckets(self, depth: usize) -> Result<u64> {
        let log = usize::from(self.log_buckets) + depth * self.log_expansion();
        let fits = log <= 32 && u64::from(self.bucket_size) << log <= MAX_LAYER_BYTES;
        if fits { Ok(1 << log) } else { Err(LAYER_TOO_LARGE) }
    }

    fn log_expansion(self) -> usize {
        self.expansion.max(1).ilog2() as usize
    }

    /// The bytes of the first `layers` layers, none of which may be too large.
    pub fn extent(self, layers: usize) -> u64 {
        let first = u64::from(self.bucket_size) << self.log_buckets;
        match self.log_expansion() {
            0 => first * layers as u64,
            step => (0..layers).map(|depth| first << (depth * step)).sum(),
        }
    }

    /// The layer that holds `offset`, and the offset within it. The offset must lie within the filter.
    /// Equal layers are not walked, because there can be 65,536 and each has its own chunk.
    pub fn locate(self, offset: u64) -> (usize, usize) {
        let depth = match self.log_expansion() {
            0 => (offset / self.extent(1)) as usize,
            _ => (1..).take_while(|&layers| self.extent(layers) <= offset).count(),
        };
        (depth, (offset - self.extent(depth)) as usize)
    }
}
