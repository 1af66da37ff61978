//! A filter that is made of Bloom layers, of one of three kinds.

mod chunks;
mod merge;

use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::block::Mover;
use crate::base::memory::cost::{Cost, MAX_BYTES};
use crate::sketch::filter::bloom::chain::Chain;
use crate::sketch::filter::bloom::generations::Generations;
use crate::sketch::filter::bloom::kind::BloomKind;
use crate::sketch::filter::bloom::native::{self, Native};
use crate::sketch::filter::bloom::redisbloom::{RedisBloom, encoding};
use crate::sketch::filter::params::{Format, Params};
use crate::sketch::filter::{header, layers};

/// A filter that comes from [`Self::plan`] or a header has no memory until [`Self::allocate`] has succeeded.
#[derive(Debug)]
pub struct Layered {
    pub body: Body,
    /// Bytes that BF.LOADCHUNK has yet to deliver.
    pub missing: u64,
    /// Counts the changes that unset or move bits. A chunk from before one does not fit a header from after it.
    pub dump_epoch: u32,
}

#[derive(Debug)]
pub enum Body {
    Native(Chain<Native>),
    Generations(Box<Generations>),
    RedisBloom(Chain<RedisBloom>),
}

impl Layered {
    pub fn whole(body: Body, dump_epoch: u32) -> Self {
        Self { body, missing: 0, dump_epoch }
    }

    /// A new, empty filter, from checked parameters.
    pub fn plan(params: Params, env: &dyn Env) -> Result<Self> {
        let body = match (params.format, params.window) {
            (Format::RedisBloom, _) => Body::RedisBloom(RedisBloom::plan_chain(&params)?),
            (Format::Native, None) => Body::Native(Native::plain(&params).plan_chain(params.capacity)),
            (Format::Native, Some(_)) => Body::Generations(Box::new(Generations::plan(params, env.now()))),
        };
        Self::planned(body, 0)
    }

    /// The filter that a native header describes after its parameters.
    pub fn decode(params: Params, dump_epoch: u32, input: &mut &[u8]) -> Result<Self> {
        let body = match params.window {
            None => Body::Native(native::header::take_chain(input, Native::plain(&params), params.capacity)?),
            Some(_) => Body::Generations(Box::new(Generations::decode(params, input)?)),
        };
        Self::planned(body, dump_epoch)
    }

    pub fn decode_redisbloom(header: &[u8]) -> Result<Self> {
        Self::planned(Body::RedisBloom(encoding::decode_header(header)?), 0)
    }

    /// Unless it is empty, the filter will wait for its chunks.
    fn planned(body: Body, dump_epoch: u32) -> Result<Self> {
        let mut filter = Self::whole(body, dump_epoch);
        filter.missing = if filter.is_empty() { 0 } else { filter.kind().extent() };
        if filter.cost().bytes > MAX_BYTES { Err(Error::TooLarge { most: MAX_BYTES }) } else { Ok(filter) }
    }

    /// Allocates the layers, if the surroundings have room for them and for `more`.
    pub fn allocate(&mut self, more: Cost, env: &dyn Env) -> Result<()> {
        if let Body::RedisBloom(chain) = &self.body {
            RedisBloom::check_limits(chain, env)?;
        }
        env::admit(env, more + self.cost(), 0)?;
        self.kind_mut().allocate_layers()
    }

    pub fn duplicate(&self, env: &dyn Env) -> Result<Self> {
        let mut copy = match (&self.body, self.header()) {
            (Body::RedisBloom(_), header) => Self::decode_redisbloom(&header)?,
            (_, bytes) => header::decode(&bytes)
                .and_then(|(_, params, epoch, mut rest)| Self::decode(params, epoch, &mut rest))?,
        };
        copy.allocate(Cost::default(), env)?;
        copy.kind_mut().copy_layers(self.kind());
        Ok(Self { missing: self.missing, ..copy })
    }

    #[inline(always)]
    pub fn kind(&self) -> &dyn BloomKind {
        match &self.body {
            Body::Native(chain) => chain,
            Body::Generations(window) => &**window,
            Body::RedisBloom(chain) => chain,
        }
    }

    #[inline(always)]
    pub fn kind_mut(&mut self) -> &mut dyn BloomKind {
        match &mut self.body {
            Body::Native(chain) => chain,
            Body::Generations(window) => &mut **window,
            Body::RedisBloom(chain) => chain,
        }
    }

    /// Empties the filter, and says whether it held anything.
    pub fn clear(&mut self) -> bool {
        let held = !self.is_empty();
        if held {
            self.kind_mut().clear();
            self.start_dump_epoch();
        }
        held
    }

    /// Moves a window on to `now`, and says whether it was behind.
    pub fn advance(&mut self, now: u64) -> bool {
        let Body::Generations(window) = &mut self.body else { return false };
        let behind = window.clock().is_behind(now);
        if behind && window.advance(now) {
            self.start_dump_epoch();
        }
        behind
    }

    /// RedisBloom's format has no place for the epoch.
    fn start_dump_epoch(&mut self) {
        if !matches!(self.body, Body::RedisBloom(_)) {
            self.dump_epoch = self.dump_epoch.wrapping_add(1);
        }
    }

    pub fn defragment(&mut self, mover: &mut impl Mover) {
        match &mut self.body {
            Body::Native(chain) => chain.defragment(mover),
            Body::Generations(window) => window.defragment(mover),
            Body::RedisBloom(chain) => chain.defragment(mover),
        }
    }

    pub fn digest(&self, mut digest: impl FnMut(&[u8])) {
        digest(&self.header());
        layers::digest(self.kind(), self.missing, digest);
    }

    fn is_empty(&self) -> bool {
        layers::stores(self.kind()).all(|store| store.items == 0)
    }

    pub fn cost(&self) -> Cost {
        Cost::of_block(size_of::<Self>() as u64) + self.kind().cost()
    }
}
