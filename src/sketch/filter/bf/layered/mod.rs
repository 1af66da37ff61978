//! A filter that is made of Bloom layers, of one of three kinds.

mod chunks;
mod merge;
pub mod plan;

use self::plan::LayeredPlan;
use crate::base::block::{Block, Mover};
use crate::base::cost::Cost;
use crate::base::cpu::Kernel;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::faults::{Coming, Faults};
use crate::sketch::filter::batch::Added;
use crate::sketch::filter::bloom::chain::Chain;
use crate::sketch::filter::bloom::hint;
use crate::sketch::filter::bloom::kind::{BloomKind, Counts};
use crate::sketch::filter::bloom::layer::{Layer, LayerFacts, Store};
use crate::sketch::filter::bloom::native::Native;
use crate::sketch::filter::bloom::native::blocked::Blocked;
use crate::sketch::filter::bloom::redisbloom::RedisBloom;
use crate::sketch::filter::params::{Format, Params};
use crate::sketch::filter::window::generations::Generations;

#[derive(Debug)]
pub struct Layered {
    body: Body,
    /// Bytes that BF.LOADCHUNK has yet to deliver.
    missing: u64,
    /// Counts the changes that unset or move bits, each of which ends any dump in progress.
    dump_epoch: u32,
}

#[derive(Debug)]
enum Body {
    Native(Chain<Native>),
    Generations(Box<Generations>),
    RedisBloom(Chain<RedisBloom>),
}

impl Layered {
    #[inline]
    pub fn format(&self) -> Format {
        match self.body {
            Body::Native(_) | Body::Generations(_) => Format::Native,
            Body::RedisBloom(_) => Format::RedisBloom,
        }
    }

    #[inline(always)]
    pub fn contains_one(&self, item: &[u8], env: &dyn Env) -> bool {
        self.note_use();
        self.kind().contains_one(Kernel::best(), item, env)
    }

    #[inline(always)]
    pub fn contains_batch(&self, items: &[&[u8]], found: &mut [bool], env: &dyn Env) {
        self.kind().contains(Kernel::best(), items, found, env);
    }

    #[inline(always)]
    pub fn add_batch(&mut self, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Added {
        self.kind_mut().add(Kernel::best(), items, new, env)
    }

    pub fn clear(&mut self) -> bool {
        let held = !self.is_empty();
        if held {
            self.kind_mut().clear();
            self.invalidate_dumps();
        }
        held
    }

    pub fn foresee(&self, call: Coming, env: &dyn Env) -> Faults {
        self.kind().foresee(call, env)
    }

    pub fn probes_after(&self, items: u64) -> usize {
        self.kind().probes_after(items)
    }

    #[inline(always)]
    pub fn time(&self) -> Option<u64> {
        self.kind().time()
    }

    #[inline(always)]
    fn kind(&self) -> &dyn BloomKind {
        match &self.body {
            Body::Native(chain) => chain,
            Body::Generations(window) => &**window,
            Body::RedisBloom(chain) => chain,
        }
    }

    #[inline(always)]
    fn kind_mut(&mut self) -> &mut dyn BloomKind {
        match &mut self.body {
            Body::Native(chain) => chain,
            Body::Generations(window) => &mut **window,
            Body::RedisBloom(chain) => chain,
        }
    }

    #[inline(always)]
    fn note_use(&self) {
        match &self.body {
            Body::Native(chain) => hint::note_native(chain),
            Body::RedisBloom(chain) => hint::note_redisbloom(chain),
            Body::Generations(_) => {}
        }
    }

    fn stores(&self) -> impl Iterator<Item = &Store> {
        let kind = self.kind();
        (0..).map_while(|index| kind.store(index))
    }

    /// The short way to add an item. It says whether the filter changed, and never changes its size.
    /// `None` means that nothing was done, and that the item needs [`Filter::add`].
    #[inline(always)]
    pub fn try_add_one(&mut self, item: &[u8]) -> Option<bool> {
        self.note_use();
        self.kind_mut().try_add_one(Kernel::best(), item)
    }

    /// Moves a filter that depends on the clock on to `now`, and says whether it was behind.
    pub fn advance(&mut self, now: u64) -> bool {
        let behind = self.kind().is_behind(now);
        if behind && self.kind_mut().advance(now) {
            self.invalidate_dumps();
        }
        behind
    }

    fn invalidate_dumps(&mut self) {
        if self.format() == Format::Native {
            self.dump_epoch = self.dump_epoch.wrapping_add(1);
        }
    }

    #[inline(always)]
    pub fn seed(&self) -> Option<u64> {
        match &self.body {
            Body::Native(chain) => Some(chain.scheme.seed),
            Body::Generations(window) => window.params().seed,
            Body::RedisBloom(_) => None,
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

    /// The layers that were added because the filter was full.
    pub fn growths(&self) -> usize {
        self.kind().growths()
    }

    pub fn duplicate(&self, env: &dyn Env) -> Result<Self> {
        let mut copy = LayeredPlan::like(self)?.build(Cost::default(), env)?;
        for (index, ours) in self.stores().enumerate() {
            if let Some(theirs) = copy.kind_mut().store_mut(index) {
                ours.copy_into(theirs.bits.bytes_mut());
            }
        }
        copy.missing = self.missing;
        Ok(copy)
    }

    pub fn size(&self) -> u64 {
        self.cost().bytes
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        self.stores().map(|store| store.bits.block())
    }

    pub fn digest(&self, mut digest: impl FnMut(&[u8])) {
        digest(&self.header());
        digest(&self.missing.to_le_bytes());
        self.stores().for_each(|store| digest(&store.digest().to_le_bytes()));
    }

    pub fn defragment(&mut self, mover: &mut impl Mover) {
        match &mut self.body {
            Body::Native(chain) => chain.defragment(mover),
            Body::Generations(window) => window.defragment(mover),
            Body::RedisBloom(chain) => chain.defragment(mover),
        }
    }

    pub fn wake_time(&self) -> Option<u64> {
        self.kind().wake_time()
    }

    pub fn native(chain: Chain<Native>, dump_epoch: u32) -> Self {
        Self { body: Body::Native(chain), missing: 0, dump_epoch }
    }

    pub fn redisbloom(chain: Chain<RedisBloom>) -> Self {
        Self { body: Body::RedisBloom(chain), missing: 0, dump_epoch: 0 }
    }

    #[inline]
    pub fn whole_redisbloom(&self) -> Option<&Chain<RedisBloom>> {
        if let (Body::RedisBloom(chain), 0) = (&self.body, self.missing) { Some(chain) } else { None }
    }

    /// The layer and the dump epoch of a whole native filter that has not grown.
    pub fn only_native_layer(&self) -> Option<(&Layer<Blocked>, u32)> {
        let (Body::Native(chain), 0) = (&self.body, self.missing) else { return None };
        (chain.layers.len() == 1).then(|| (chain.newest(), self.dump_epoch))
    }

    /// The cursor of the last chunk that was loaded, if more are needed.
    #[inline(always)]
    pub fn waits_after(&self) -> Option<u64> {
        (self.missing > 0).then(|| self.loaded_cursor())
    }

    pub fn is_behind(&self, now: u64) -> bool {
        self.kind().is_behind(now)
    }

    /// The bytes that the next growth step would add, if the filter can grow.
    pub fn next_step(&self) -> Option<u64> {
        self.kind().next_step().ok().filter(|_| self.params().scaling)
    }

    fn is_empty(&self) -> bool {
        self.stores().all(|store| store.items == 0)
    }

    fn cost(&self) -> Cost {
        Cost::of_block(size_of::<Self>() as u64) + self.kind().cost()
    }
}
