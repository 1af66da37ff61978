//! A filter that is described and checked but has no memory yet. Creation, BF.PLAN, COPY and the
//! loading of dumps all start here, so the price is known before anything is allocated.

use super::{BloomFilter, Body};
use crate::base::cost::{Cost, MAX_BYTES};
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::sketch::filter::Filter;
use crate::sketch::filter::bloom::native::{Native, header};
use crate::sketch::filter::bloom::redisbloom::{RedisBloom, encoding};
use crate::sketch::filter::params::{self, Format, Params};
use crate::sketch::filter::window::Window;
use crate::sketch::stored::Stored;

#[derive(Debug)]
pub struct Blueprint(BloomFilter);

impl Blueprint {
    /// A new, empty filter.
    pub fn new(params: Params, env: &dyn Env) -> Result<Self> {
        params.check()?;
        let body = match params.format {
            Format::RedisBloom => Body::RedisBloom(RedisBloom::plan_chain(&params)?),
            Format::Native => {
                let params = Params { seed: params.seed.or_else(|| Some(params::random_seed())), ..params };
                match params.window {
                    None => Body::Native(Native::plain(&params).plan_chain(params.capacity)),
                    Some(_) => Body::Window(Box::new(Window::plan(params, env.now()))),
                }
            }
        };
        Self::checked(BloomFilter { body, missing: 0, dump_epoch: 0 })
    }

    /// The filter that a header of either format describes. Unless it is empty, it will wait for
    /// its chunks.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (body, dump_epoch) = if bytes.starts_with(header::MAGIC) {
            let (params, dump_epoch, mut rest) = header::decode(bytes)?;
            let body = match params.window {
                None => Body::Native(header::take_chain(&mut rest, Native::plain(&params), params.capacity)?),
                Some(_) => Body::Window(Box::new(Window::decode(params, &mut rest)?)),
            };
            if !rest.is_empty() {
                return Err(Error::Damaged("the header is too long"));
            }
            (body, dump_epoch)
        } else {
            (Body::RedisBloom(encoding::decode_header(bytes)?), 0)
        };
        let Self(mut filter) = Self::checked(BloomFilter { body, missing: 0, dump_epoch })?;
        if !filter.is_empty() {
            filter.missing = filter.extent();
        }
        Ok(Self(filter))
    }

    fn checked(filter: BloomFilter) -> Result<Self> {
        if filter.size() > MAX_BYTES { Err(Error::TooLarge { most: MAX_BYTES }) } else { Ok(Self(filter)) }
    }

    pub fn size(&self) -> u64 {
        self.0.size()
    }

    /// The size at capacity, which is more than [`Self::size`] for a filter that allocates as time passes.
    pub fn steady_size(&self) -> u64 {
        self.steady_cost().bytes
    }

    fn steady_cost(&self) -> Cost {
        self.0.cost() + self.0.kind().later_cost()
    }

    /// The bytes that the first growth step would add, if the filter can grow.
    pub fn next_step(&self) -> Option<u64> {
        self.0.kind().next_step().ok().filter(|_| self.0.params().scaling)
    }

    /// Allocates the filter, if the surroundings have room for it.
    pub fn build(self, env: &dyn Env) -> Result<BloomFilter> {
        if self.0.time().is_some() && self.0.missing == 0 {
            env.check_clock()?;
        }
        if let Body::RedisBloom(chain) = &self.0.body {
            RedisBloom::check_limits(chain, env)?;
        }
        let cost = if self.0.missing == 0 { self.steady_cost() } else { self.0.cost() };
        env::admit(env, cost, 0)?;
        let Self(mut filter) = self;
        let mut index = 0;
        while let Some(store) = filter.kind_mut().store_mut(index) {
            store.bits.allocate()?;
            index += 1;
        }
        Ok(filter)
    }
}
