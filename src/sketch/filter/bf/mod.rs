//! The filter that a key of the `BF` commands holds: one of three kinds that are made of Bloom layers.

pub mod blueprint;
mod chunks;
mod merge;
pub mod stored;

use super::Filter;
use super::batch::Added;
use super::bloom::chain::Chain;
use super::bloom::hint;
use super::bloom::kind::BloomKind;
pub use super::bloom::kind::Counts;
pub use super::bloom::layer::LayerFacts;
use super::bloom::layer::Store;
use super::bloom::native::Native;
use super::bloom::redisbloom::RedisBloom;
use super::params::{Format, Params};
use super::window::Window;
use crate::base::cost::Cost;
use crate::base::cpu::Kernel;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::sketch::stored::overhead;

#[derive(Debug)]
pub struct BloomFilter {
    body: Body,
    /// Bytes that BF.LOADCHUNK has yet to deliver.
    missing: u64,
    /// Counts the changes that unset or move bits, each of which ends any dump in progress.
    dump_epoch: u32,
}

#[derive(Debug)]
enum Body {
    Native(Chain<Native>),
    Window(Box<Window>),
    RedisBloom(Chain<RedisBloom>),
}

impl Filter for BloomFilter {
    #[inline]
    fn format(&self) -> Format {
        match self.body {
            Body::Native(_) | Body::Window(_) => Format::Native,
            Body::RedisBloom(_) => Format::RedisBloom,
        }
    }

    #[inline(always)]
    fn contains_one(&self, item: &[u8], env: &dyn Env) -> bool {
        self.note_use();
        self.kind().contains_one(Kernel::best(), item, env)
    }

    #[inline(always)]
    fn contains_batch(&self, items: &[&[u8]], found: &mut [bool], env: &dyn Env) {
        self.kind().contains(Kernel::best(), items, found, env);
    }

    #[inline(always)]
    fn add_batch(&mut self, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Added {
        self.kind_mut().add(Kernel::best(), items, new, env)
    }

    fn clear(&mut self) -> bool {
        let held = !self.is_empty();
        if held {
            self.kind_mut().clear();
            self.invalidate_dumps();
        }
        held
    }

    fn probes_after(&self, items: u64) -> usize {
        self.kind().probes_after(items)
    }

    #[inline(always)]
    fn time(&self) -> Option<u64> {
        self.kind().time()
    }

    #[inline(always)]
    fn catch_up(&mut self, env: &dyn Env) -> Result<bool> {
        if self.time().is_none() {
            return Ok(false);
        }
        env.check_clock()?;
        Ok(self.kind().is_behind(env.now()) && env.knows_write_time() && self.advance(env.now()))
    }
}

impl BloomFilter {
    #[inline(always)]
    fn kind(&self) -> &dyn BloomKind {
        match &self.body {
            Body::Native(chain) => chain,
            Body::Window(window) => &**window,
            Body::RedisBloom(chain) => chain,
        }
    }

    #[inline(always)]
    fn kind_mut(&mut self) -> &mut dyn BloomKind {
        match &mut self.body {
            Body::Native(chain) => chain,
            Body::Window(window) => &mut **window,
            Body::RedisBloom(chain) => chain,
        }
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

    /// The layers that were added because the filter was full.
    pub fn growths(&self) -> usize {
        self.kind().growths()
    }

    fn is_empty(&self) -> bool {
        self.stores().all(|store| store.items == 0)
    }

    fn cost(&self) -> Cost {
        overhead::<Self>() + self.kind().cost()
    }
}
