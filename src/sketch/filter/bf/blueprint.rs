//! A filter that is described and checked but has next to no memory yet. Creation, BF.PLAN and the
//! loading of dumps all start here, so the price is known before anything large is allocated.

use super::layered::plan::LayeredPlan;
use super::small::Small;
use super::{BloomFilter, Form};
use crate::base::boxed;
use crate::base::cost::Cost;
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::sketch::filter::bloom::native::header;
use crate::sketch::filter::params::{self, Format, Params};
use crate::sketch::filter::window::Window;
use crate::sketch::stored::overhead;

#[derive(Debug)]
pub struct Blueprint(Planned);

#[derive(Debug)]
enum Planned {
    Small(Small),
    Layered(LayeredPlan),
    /// With whether it waits for chunks.
    Window(Window, bool),
}

/// Checks the parameters, and draws a seed if they need one.
#[inline(always)]
fn seeded(params: Params) -> Result<Params> {
    params.check()?;
    Ok(Params {
        seed: params.seed.or_else(|| (params.format == Format::Native).then(params::random_seed)),
        ..params
    })
}

impl BloomFilter {
    /// Hands a new, empty filter to `store`. Users create millions of small ones, so those need no
    /// blueprint, and are not copied about as a returned value would be.
    #[inline(always)]
    pub fn create(params: Params, env: &dyn Env, store: impl FnOnce(Self)) -> Result<()> {
        let params = seeded(params)?;
        let Some((layout, len)) = Small::plan(&params) else {
            return Blueprint::new(params, env)?.build(env).map(store);
        };
        env::admit(env, overhead::<Self>() + Cost::of_block(len as u64), 0)?;
        store(Self(Form::Small(Small::new(&params, layout, boxed::zeroed(len)?))));
        Ok(())
    }
}

impl Blueprint {
    /// A new, empty filter.
    pub fn new(params: Params, env: &dyn Env) -> Result<Self> {
        let params = seeded(params)?;
        Ok(Self(if let Some((layout, len)) = Small::plan(&params) {
            Planned::Small(Small::new(&params, layout, boxed::zeroed(len)?))
        } else if Window::suits(&params) {
            Planned::Window(Window::new(&params, env.now()), false)
        } else {
            Planned::Layered(LayeredPlan::new(params, env)?)
        }))
    }

    /// An empty filter that `other` can be merged into.
    pub fn like(other: &BloomFilter, env: &dyn Env) -> Result<Self> {
        match &other.0 {
            Form::Layered(layered) => Ok(Self(Planned::Layered(LayeredPlan::new(layered.params(), env)?))),
            _ => Self::new(other.params(), env),
        }
    }

    /// The filter that a header of either format describes.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        if !bytes.starts_with(header::MAGIC) {
            return Ok(Self(Planned::Layered(LayeredPlan::decode_redisbloom(bytes)?)));
        }
        let (version, params, dump_epoch, mut rest) = header::decode(bytes)?;
        let planned = match version {
            header::WHOLE_VERSION => Planned::Small(Small::decode(&params, dump_epoch, &mut rest)?),
            header::WINDOW_VERSION => {
                let (window, waits) = Window::decode(&params, &mut rest)?;
                Planned::Window(window, waits)
            }
            _ => Planned::Layered(LayeredPlan::decode(params, dump_epoch, &mut rest)?),
        };
        if rest.is_empty() { Ok(Self(planned)) } else { Err(Error::Damaged("the header is too long")) }
    }

    #[inline(always)]
    pub fn size(&self) -> u64 {
        overhead::<BloomFilter>().bytes
            + match &self.0 {
                Planned::Small(small) => small.bits().bytes().len() as u64,
                Planned::Layered(plan) => plan.size(),
                Planned::Window(window, _) => window.bytes(),
            }
    }

    /// The size at capacity, which is more than [`Self::size`] for a filter that allocates as it goes.
    #[inline(always)]
    pub fn steady_size(&self) -> u64 {
        self.size()
            + match &self.0 {
                Planned::Small(_) => 0,
                Planned::Layered(plan) => plan.later_bytes(),
                Planned::Window(window, _) => window.later_bytes().0,
            }
    }

    /// The bytes that the first growth step would add, if the filter can grow.
    pub fn next_step(&self) -> Option<u64> {
        match &self.0 {
            Planned::Small(small) => Some(
                small.layered().next_step()? + small.layered().size() + overhead::<BloomFilter>().bytes
                    - self.size(),
            ),
            Planned::Layered(plan) => plan.next_step(),
            Planned::Window(window, _) => window.later_bytes().1,
        }
    }

    /// Allocates the filter, if the surroundings have room for it.
    #[inline(always)]
    pub fn build(self, env: &dyn Env) -> Result<BloomFilter> {
        let admit = |size| env::admit(env, Cost::of_bytes(size), 0);
        let steady_size = self.steady_size();
        Ok(match self.0 {
            Planned::Small(small) => admit(steady_size).map(|()| BloomFilter(Form::Small(small)))?,
            Planned::Layered(plan) => BloomFilter::of(plan.build(overhead::<BloomFilter>(), env)?),
            Planned::Window(mut window, true) => {
                window.expect_chunks(env).map(|()| BloomFilter(Form::Window(window)))?
            }
            Planned::Window(window, false) => {
                env.check_clock()?;
                admit(steady_size).map(|()| BloomFilter(Form::Window(window)))?
            }
        })
    }
}
