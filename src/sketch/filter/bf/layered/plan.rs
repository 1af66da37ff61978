//! A filter of Bloom layers that is described and checked, but has no memory yet.

use super::{Body, Layered};
use crate::base::cost::{Cost, MAX_BYTES};
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::sketch::filter::bloom::native::{Native, header};
use crate::sketch::filter::bloom::redisbloom::{RedisBloom, encoding};
use crate::sketch::filter::params::{Format, Params};
use crate::sketch::filter::window::generations::Generations;

#[derive(Debug)]
pub struct LayeredPlan(Layered);

impl LayeredPlan {
    /// A new, empty filter, from checked parameters.
    pub fn new(params: Params, env: &dyn Env) -> Result<Self> {
        let body = match params.format {
            Format::RedisBloom => Body::RedisBloom(RedisBloom::plan_chain(&params)?),
            Format::Native => match params.window {
                None => Body::Native(Native::plain(&params).plan_chain(params.capacity)),
                Some(_) => Body::Generations(Box::new(Generations::plan(params, env.now()))),
            },
        };
        Self::checked(Layered { body, missing: 0, dump_epoch: 0 })
    }

    /// The filter that a native header describes after its parameters.
    pub fn decode(params: Params, dump_epoch: u32, input: &mut &[u8]) -> Result<Self> {
        let body = match params.window {
            None => Body::Native(header::take_chain(input, Native::plain(&params), params.capacity)?),
            Some(_) => Body::Generations(Box::new(Generations::decode(params, input)?)),
        };
        Self::waiting(body, dump_epoch)
    }

    pub fn decode_redisbloom(header: &[u8]) -> Result<Self> {
        Self::waiting(Body::RedisBloom(encoding::decode_header(header)?), 0)
    }

    /// A filter with the layers and the counts of `other`.
    pub fn like(other: &Layered) -> Result<Self> {
        let header = other.header();
        if other.format() == Format::RedisBloom {
            return Self::decode_redisbloom(&header);
        }
        let (_, params, dump_epoch, mut rest) = header::decode(&header)?;
        Self::decode(params, dump_epoch, &mut rest)
    }

    /// Unless it is empty, the filter will wait for its chunks.
    fn waiting(body: Body, dump_epoch: u32) -> Result<Self> {
        let Self(mut filter) = Self::checked(Layered { body, missing: 0, dump_epoch })?;
        if !filter.is_empty() {
            filter.missing = filter.extent();
        }
        Ok(Self(filter))
    }

    fn checked(filter: Layered) -> Result<Self> {
        if filter.size() > MAX_BYTES { Err(Error::TooLarge { most: MAX_BYTES }) } else { Ok(Self(filter)) }
    }

    pub fn size(&self) -> u64 {
        self.0.size()
    }

    /// What a new filter will still allocate on its way to its capacity.
    pub fn later_bytes(&self) -> u64 {
        self.0.kind().later_cost().bytes
    }

    fn steady_cost(&self) -> Cost {
        self.0.cost() + self.0.kind().later_cost()
    }

    pub fn next_step(&self) -> Option<u64> {
        self.0.next_step()
    }

    /// Allocates the filter, if the surroundings have room for it and for `overhead`.
    pub fn build(self, overhead: Cost, env: &dyn Env) -> Result<Layered> {
        if self.0.time().is_some() && self.0.missing == 0 {
            env.check_clock()?;
        }
        if let Body::RedisBloom(chain) = &self.0.body {
            RedisBloom::check_limits(chain, env)?;
        }
        let cost = if self.0.missing == 0 { self.steady_cost() } else { self.0.cost() };
        env::admit(env, overhead + cost, 0)?;
        let Self(mut filter) = self;
        let mut index = 0;
        while let Some(store) = filter.kind_mut().store_mut(index) {
            store.bits.allocate()?;
            index += 1;
        }
        Ok(filter)
    }
}
