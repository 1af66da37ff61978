//! A filter that is described and checked but has no memory yet. Creation, BF.PLAN, COPY and the
//! loading of dumps all start here, so the price is known before anything is allocated.

use std::hash::{BuildHasher, RandomState};

use super::env::{Cost, Env};
use super::native::{Native, header};
use super::params::{Format, MAX_BYTES, Params};
use super::redisbloom::{RedisBloom, stored};
use super::window::Window;
use super::{Body, Filter};
use crate::error::{Error, Result};

#[derive(Debug)]
pub struct Blueprint(Filter);

impl Blueprint {
    /// A new, empty filter.
    pub fn new(params: Params, env: &dyn Env) -> Result<Self> {
        params.check()?;
        let body = match params.format {
            Format::RedisBloom => Body::RedisBloom(RedisBloom::plan_chain(&params)?),
            Format::Native => {
                let params = Params { seed: params.seed.or_else(|| Some(random_seed())), ..params };
                match params.window {
                    None => Body::Native(Native::plain(&params).plan_chain(params.capacity)),
                    Some(_) => Body::Window(Box::new(Window::plan(params, env.now()))),
                }
            }
        };
        Self::checked(Filter { body, missing: 0, era: 0 })
    }

    /// The filter that a header of either format describes. Unless it is empty, it will wait for
    /// its chunks.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (body, era) = if bytes.starts_with(header::MAGIC) {
            let (params, era, mut rest) = header::decode(bytes)?;
            let body = match params.window {
                None => Body::Native(header::take_chain(&mut rest, Native::plain(&params), params.capacity)?),
                Some(_) => Body::Window(Box::new(Window::decode(params, &mut rest)?)),
            };
            if !rest.is_empty() {
                return Err(Error::Damaged("the header is too long"));
            }
            (body, era)
        } else {
            (Body::RedisBloom(stored::decode_header(bytes)?), 0)
        };
        let Self(mut filter) = Self::checked(Filter { body, missing: 0, era })?;
        if !filter.is_empty() {
            filter.missing = filter.extent();
        }
        Ok(Self(filter))
    }

    fn checked(filter: Filter) -> Result<Self> {
        if filter.size() > MAX_BYTES { Err(Error::TooLarge { most: MAX_BYTES }) } else { Ok(Self(filter)) }
    }

    pub fn size(&self) -> u64 {
        self.0.size()
    }

    /// The size at capacity. A new window has only the first of its generations.
    pub fn steady_size(&self) -> u64 {
        self.steady_cost().bytes
    }

    fn steady_cost(&self) -> Cost {
        self.0.cost() + self.0.window().map(Window::steady_growth).unwrap_or_default()
    }

    /// The bytes that the first growth step would add, if the filter can grow.
    pub fn next_step(&self) -> Option<u64> {
        self.0.kind().next_step().ok().filter(|_| self.0.params().scaling)
    }

    /// Allocates the filter, if the surroundings have room for it.
    pub fn build(self, env: &dyn Env) -> Result<Filter> {
        if let Body::RedisBloom(chain) = &self.0.body {
            RedisBloom::check_limits(chain, env)?;
        }
        let cost = if self.0.missing == 0 { self.steady_cost() } else { self.0.cost() };
        cost.admit(0, env)?;
        let Self(mut filter) = self;
        let mut index = 0;
        while let Some(store) = filter.kind_mut().store_mut(index) {
            store.bits.allocate()?;
            index += 1;
        }
        Ok(filter)
    }
}

/// A seed that nobody can guess, below 2^53 so that Lua and JavaScript can pass it on exactly.
fn random_seed() -> u64 {
    RandomState::new().hash_one(()) >> 11
}
