//! The filters themselves. Nothing here knows about the server.
//!
//! A [`Filter`] is one of three kinds, each built on a [`chain::Chain`] of layers: a native chain,
//! a [`window::Window`] of native chains, or a chain in RedisBloom's format. docs/design.md
//! says how to add another.

mod bits;
mod blueprint;
mod boxed;
mod chain;
mod dump;
mod env;
mod hint;
mod kernel;
mod kind;
mod layer;
mod memory;
mod merge;
mod native;
pub mod pages;
pub mod params;
mod pending;
mod plain;
mod rdb;
mod redisbloom;
mod sift;
mod window;

use arrayvec::ArrayVec;
use smallvec::SmallVec;

pub use self::bits::Mover;
pub use self::blueprint::Blueprint;
use self::chain::Chain;
pub use self::dump::{Chunk, HEADER_CURSOR};
pub use self::env::{AsOf, Cost, Env, RdbReader, RdbWriter};
pub use self::hint::anticipate;
pub use self::kernel::Kernel;
use self::kind::Kind;
pub use self::kind::{Added, Counts};
pub use self::layer::LayerFacts;
use self::layer::Store;
use self::native::Native;
pub use self::params::{Format, Params};
use self::pending::BATCH;
pub use self::rdb::RdbType;
use self::redisbloom::RedisBloom;
use self::window::Window;
use crate::error::Result;

/// One answer for each item of a call. Short calls allocate nothing.
pub type Answers = SmallVec<[bool; 32]>;

#[derive(Debug)]
pub struct Filter {
    body: Body,
    /// Bytes that BF.LOADCHUNK has yet to deliver.
    missing: u64,
    /// Counts the events that make a dump in progress worthless.
    era: u32,
}

#[derive(Debug)]
enum Body {
    Native(Chain<Native>),
    Window(Box<Window>),
    RedisBloom(Chain<RedisBloom>),
}

impl Filter {
    /// What a filter costs beside its layers: itself, and the word that its owner keeps with it.
    pub const OVERHEAD: usize = size_of::<Self>() + size_of::<u64>();

    /// A filter without memory, to leave in the place of one that is moved out.
    pub fn placeholder() -> Self {
        Self { body: Body::Native(Native::plain(&Params::DEFAULT).plan_chain(1)), missing: u64::MAX, era: 0 }
    }

    #[inline(always)]
    fn kind(&self) -> &dyn Kind {
        match &self.body {
            Body::Native(chain) => chain,
            Body::Window(window) => &**window,
            Body::RedisBloom(chain) => chain,
        }
    }

    #[inline(always)]
    fn kind_mut(&mut self) -> &mut dyn Kind {
        match &mut self.body {
            Body::Native(chain) => chain,
            Body::Window(window) => &mut **window,
            Body::RedisBloom(chain) => chain,
        }
    }

    #[inline(always)]
    fn window(&self) -> Option<&Window> {
        if let Body::Window(window) = &self.body { Some(window) } else { None }
    }

    #[inline(always)]
    fn note_use(&self) {
        if let Body::Native(chain) = &self.body {
            hint::note(chain);
        }
    }

    fn stores(&self) -> impl Iterator<Item = &Store> {
        let kind = self.kind();
        (0..).map_while(|index| kind.store(index))
    }

    #[inline(always)]
    pub fn contains_one(&self, item: &[u8], env: &dyn Env) -> bool {
        self.note_use();
        self.kind().contains_one(Kernel::best(), item, env)
    }

    /// The short way to add an item: says whether it was new, which is also whether the filter
    /// changed. `None` means that nothing was done, and that it takes [`Self::add`].
    #[inline(always)]
    pub fn try_add_one(&mut self, item: &[u8]) -> Option<bool> {
        self.note_use();
        self.kind_mut().try_add_one(Kernel::best(), item)
    }

    /// Appends to `found` whether each item may have been added.
    #[inline(always)]
    pub fn contains<'a>(
        &self,
        mut items: impl Iterator<Item = &'a [u8]>,
        found: &mut Answers,
        env: &dyn Env,
    ) {
        let mut batch = ArrayVec::new();
        while let Some(found) = next_batch(&mut items, &mut batch, found) {
            self.kind().contains(Kernel::best(), &batch, found, env);
        }
    }

    /// Adds items until one is refused, and appends to `new` whether each was absent before.
    #[inline(always)]
    pub fn add<'a>(
        &mut self,
        mut items: impl Iterator<Item = &'a [u8]>,
        new: &mut Answers,
        env: &dyn Env,
    ) -> Added {
        let (mut total, mut batch, before) = (Added::default(), ArrayVec::new(), new.len());
        while total.error.is_none()
            && let Some(new) = next_batch(&mut items, &mut batch, new)
        {
            let Added { done, changed, grew, growths, error } =
                self.kind_mut().add(Kernel::best(), &batch, new, env);
            total = Added {
                done: total.done + done,
                changed: total.changed | changed,
                grew: total.grew | grew,
                growths: total.growths + growths,
                error,
            };
        }
        new.truncate(before + total.done);
        total
    }

    /// Empties the filter, and says whether it held anything.
    pub fn clear(&mut self) -> bool {
        let held = !self.is_empty();
        if held {
            self.kind_mut().clear();
            self.start_era();
        }
        held
    }

    pub fn duplicate(&self, env: &dyn Env) -> Result<Self> {
        let mut copy = Blueprint::decode(&self.header())?.build(env)?;
        for (index, ours) in self.stores().enumerate() {
            if let Some(theirs) = copy.kind_mut().store_mut(index) {
                ours.copy_into(theirs.bits.bytes_mut());
            }
        }
        copy.missing = self.missing;
        Ok(copy)
    }

    /// The time that a window was last moved on to.
    pub fn time(&self) -> Option<u64> {
        self.window().map(Window::time)
    }

    /// The present time, if the filter is a window that has to be moved on to it.
    #[inline]
    pub fn due(&self, env: &dyn Env) -> Option<u64> {
        let window = self.window()?;
        Some(env.now()).filter(|&now| window.is_behind(now))
    }

    /// Moves a window on to `now`, and says whether it was behind.
    pub fn advance(&mut self, now: u64) -> bool {
        let Body::Window(window) = &mut self.body else { return false };
        let behind = window.is_behind(now);
        if behind && window.advance(now) {
            self.start_era();
        }
        behind
    }

    /// When a window can next give back the memory of a burst.
    #[inline]
    pub fn burst_end(&self) -> Option<u64> {
        self.window()?.burst_end()
    }

    fn start_era(&mut self) {
        if self.format() == Format::Native {
            self.era = self.era.wrapping_add(1);
        }
    }

    #[inline]
    pub fn format(&self) -> Format {
        match self.body {
            Body::Native(_) | Body::Window(_) => Format::Native,
            Body::RedisBloom(_) => Format::RedisBloom,
        }
    }

    pub fn params(&self) -> Params {
        self.kind().params()
    }

    pub fn counts(&self, env: &dyn Env) -> Counts {
        self.kind().counts(env)
    }

    pub fn facts(&self, env: &dyn Env) -> Vec<LayerFacts> {
        self.kind().facts(env)
    }

    /// The false-positive rate to expect from the filter as it stands.
    pub fn current_error(&self, env: &dyn Env) -> f64 {
        self.facts(env).iter().fold(0.0, |rate, layer| rate + layer.current_rate * (1.0 - rate))
    }

    /// About how many cache lines an item touches once `items` more have been added.
    pub fn probes_after(&self, items: u64) -> usize {
        self.kind().probes_after(items)
    }

    /// The layers beyond the first that the filter, or each generation of a window, has grown.
    pub fn growths(&self) -> usize {
        self.stores().count() - self.window().map_or(1, Window::generations)
    }

    fn is_empty(&self) -> bool {
        self.stores().all(|store| store.items == 0)
    }

    /// The bytes asked of the allocator.
    pub fn size(&self) -> u64 {
        self.cost().bytes
    }

    fn cost(&self) -> Cost {
        Cost::of_block(Self::OVERHEAD as u64) + self.kind().cost()
    }

    /// The allocations that hold the bits.
    pub fn blocks(&self) -> impl Iterator<Item = &[u8]> {
        self.stores().map(|store| store.bits.block())
    }

    /// Feeds `digest` with all that a replica must have alike.
    pub fn digest(&self, mut digest: impl FnMut(&[u8])) {
        digest(&self.header());
        digest(&self.missing.to_le_bytes());
        self.stores().for_each(|store| digest(&store.digest().to_le_bytes()));
    }

    pub fn defragment(&mut self, mover: &mut impl Mover) {
        match &mut self.body {
            Body::Native(chain) => chain.defragment(mover),
            Body::Window(window) => window.defragment(mover),
            Body::RedisBloom(chain) => chain.defragment(mover),
        }
    }
}

/// Refills `batch`, and returns the place for its answers, or `None` when the items have run out.
#[inline(always)]
fn next_batch<'a, 'b>(
    items: &mut impl Iterator<Item = &'a [u8]>,
    batch: &mut ArrayVec<&'a [u8], BATCH>,
    answers: &'b mut Answers,
) -> Option<&'b mut [bool]> {
    batch.clear();
    while !batch.is_full()
        && let Some(item) = items.next()
    {
        batch.push(item);
    }
    let start = answers.len();
    (!batch.is_empty()).then(|| {
        answers.extend_from_slice(&[false; BATCH][..batch.len()]);
        &mut answers[start..]
    })
}
