//! A filter that is described and checked but has next to no memory yet. Creation, BF.PLAN and the
//! loading of dumps all start here, so the price is known before anything large is allocated.

use super::layered::Layered;
use super::small::Small;
use super::{BloomFilter, Form};
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::boxed;
use crate::base::memory::cost::Cost;
use crate::sketch::filter::params::{self, Estimate, Format, Params};
use crate::sketch::filter::window::Window;
use crate::sketch::filter::{Filter, header};
use crate::sketch::stored::{Stored, overhead};

#[derive(Debug)]
pub struct Blueprint {
    filter: BloomFilter,
    /// Whether the filter is not empty, and so will wait for its chunks.
    waits: bool,
}

impl Blueprint {
    /// A new, empty filter. A native one without a seed gets a random one.
    #[inline(always)]
    pub fn new(params: Params, env: &dyn Env) -> Result<Self> {
        params.check()?;
        let seed = params.seed.or_else(|| (params.format == Format::Native).then(params::random_seed));
        let params = Params { seed, ..params };
        let form = match Small::plan(&params) {
            Some((layout, len)) => Form::Small(Small::new(&params, layout, boxed::zeroed(len)?)),
            None if Window::suits(&params) => Form::Window(Window::new(&params, env.now())),
            None => return Layered::plan(params, env).map(Self::layered),
        };
        Ok(Self { filter: BloomFilter(form), waits: false })
    }

    fn layered(layered: Layered) -> Self {
        Self { waits: layered.missing > 0, filter: BloomFilter(Form::Layered(Box::new(layered))) }
    }

    /// An empty filter that `other` can be merged into.
    pub fn like(other: &BloomFilter, env: &dyn Env) -> Result<Self> {
        match other.0 {
            Form::Layered(_) => Layered::plan(other.params(), env).map(Self::layered),
            _ => Self::new(other.params(), env),
        }
    }

    /// The filter that a header of either format describes.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        if !bytes.starts_with(header::MAGIC) {
            return Layered::decode_redisbloom(bytes).map(Self::layered);
        }
        let (version, params, dump_epoch, mut rest) = header::decode(bytes)?;
        let of = |form, waits| Self { filter: BloomFilter(form), waits };
        let blueprint = match version {
            header::WHOLE_VERSION => of(Form::Small(Small::decode(&params, dump_epoch, &mut rest)?), false),
            header::WINDOW_VERSION => {
                Window::decode(&params, &mut rest).map(|it| of(Form::Window(it.0), it.1))?
            }
            _ => Self::layered(Layered::decode(params, dump_epoch, &mut rest)?),
        };
        if rest.is_empty() { Ok(blueprint) } else { Err(Error::Damaged("the header is too long")) }
    }

    pub fn estimate(&self) -> Estimate {
        let (size, capacity) = (self.filter.size(), self.filter.params().capacity);
        // A small filter turns into a layered one when it grows.
        let unpacking = match &self.filter.0 {
            Form::Small(small) => small.layered().cost().bytes - small.bits().bytes().len() as u64,
            _ => 0,
        };
        self.filter.describe(|facts| Estimate {
            capacity,
            size,
            full_size: size + facts.later_bytes(),
            next_step: facts.next_step().map(|step| step + unpacking),
        })
    }

    /// Allocates the filter, if the surroundings have room for it. A new window needs room for its capacity.
    #[inline(always)]
    pub fn build(self, env: &dyn Env) -> Result<BloomFilter> {
        let (Self { mut filter, waits }, mut later) = (self, Cost::default());
        if filter.clock().is_some() && !waits {
            env.check_clock()?;
            later = Cost::of_bytes(filter.describe(|facts| facts.later_bytes()));
        }
        match &mut filter.0 {
            Form::Layered(layered) => {
                layered.allocate(overhead::<BloomFilter>() + later, env)?;
                filter.pack();
            }
            Form::Window(window) if waits => window.expect_chunks(env)?,
            _ => env::admit(env, Cost::of_bytes(filter.size()) + later, 0)?,
        }
        Ok(filter)
    }
}
