//! The filter that a key of the `BF` commands holds.

pub mod blueprint;
pub(crate) mod layered;
mod merge;
mod small;
pub mod stored;

use self::blueprint::Blueprint;
use self::layered::Layered;
use self::small::Small;
use super::Filter;
use super::batch::Added;
pub use super::bloom::kind::Counts;
pub use super::bloom::layer::LayerFacts;
use super::params::{Format, Params, REPLAY_SEED};
use super::window::Window;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::faults::{Coming, Faults};
use crate::base::pages::Touch;

#[derive(Debug)]
pub struct BloomFilter(Form);

#[derive(Debug)]
enum Form {
    Small(Small),
    Layered(Box<Layered>),
    Window(Window),
}

// With the word that its owner keeps, a default filter takes 56 and 192 bytes, which are both size classes.
const _: () = assert!(size_of::<Option<BloomFilter>>() == 48);

impl BloomFilter {
    /// The filter in its smallest form.
    fn of(layered: Layered) -> Self {
        Self(Small::of(&layered).map_or_else(|| Form::Layered(Box::new(layered)), Form::Small))
    }

    /// Reads a window, or any other filter as layers.
    fn read<R>(&self, layers: impl FnOnce(&Layered) -> R, window: impl FnOnce(&Window) -> R) -> R {
        match &self.0 {
            Form::Small(small) => layers(&small.layered()),
            Form::Layered(layered) => layers(layered),
            Form::Window(it) => window(it),
        }
    }

    /// Changes a window, or any other filter as layers.
    fn write<R>(
        &mut self,
        layers: impl FnOnce(&mut Layered) -> R,
        window: impl FnOnce(&mut Window) -> R,
    ) -> R {
        match &mut self.0 {
            Form::Small(small) => {
                let mut layered = small.layered();
                let result = layers(&mut layered);
                *self = Self::of(layered);
                result
            }
            Form::Layered(layered) => {
                let result = layers(layered);
                if let Some(small) = Small::of(layered) {
                    self.0 = Form::Small(small);
                }
                result
            }
            Form::Window(it) => window(it),
        }
    }

    /// The short way to add an item. It says whether the filter changed, and never changes its size.
    /// `None` means that nothing was done, and that the item needs [`Filter::add`].
    #[inline(always)]
    pub fn try_add_one(&mut self, item: &[u8]) -> Option<bool> {
        match &mut self.0 {
            Form::Small(small) => {
                let mut new = [false];
                (small.add(&[item], &mut new) == 1).then_some(new[0])
            }
            Form::Layered(layered) => layered.try_add_one(item),
            Form::Window(_) => None,
        }
    }

    /// Moves a filter that depends on the clock on to `now`, and says whether it was behind.
    pub fn advance(&mut self, now: u64) -> bool {
        self.time().is_some() && self.write(|layered| layered.advance(now), |window| window.advance(now))
    }

    pub fn params(&self) -> Params {
        if let Form::Small(small) = &self.0 {
            small.params()
        } else {
            self.read(Layered::params, Window::params)
        }
    }

    pub fn counts(&self, env: &dyn Env) -> Counts {
        self.read(|layered| layered.counts(env), |window| window.counts(env))
    }

    pub fn facts(&self, env: &dyn Env) -> Vec<LayerFacts> {
        self.read(|layered| layered.facts(env), |window| window.facts(env))
    }

    /// The false-positive rate to expect from the filter as it stands.
    pub fn current_error(&self, env: &dyn Env) -> f64 {
        self.facts(env).iter().fold(0.0, |rate, layer| rate + layer.current_rate * (1.0 - rate))
    }

    /// The layers that were added because the filter was full.
    pub fn growths(&self) -> usize {
        self.read(Layered::growths, |window| window.layers() - 1)
    }
}

impl Filter for BloomFilter {
    #[inline]
    fn format(&self) -> Format {
        if let Form::Layered(layered) = &self.0 { layered.format() } else { Format::Native }
    }

    #[inline(always)]
    fn contains_one(&self, item: &[u8], env: &dyn Env) -> bool {
        if let Form::Layered(layered) = &self.0 {
            return layered.contains_one(item, env);
        }
        let mut found = [false];
        self.contains_batch(&[item], &mut found, env);
        found[0]
    }

    #[inline(always)]
    fn contains_batch(&self, items: &[&[u8]], found: &mut [bool], env: &dyn Env) {
        match &self.0 {
            Form::Small(small) => small.contains(items, found),
            Form::Layered(layered) => layered.contains_batch(items, found, env),
            Form::Window(window) => window.contains(items, found, env),
        }
    }

    #[inline(always)]
    fn add_batch(&mut self, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Added {
        match &mut self.0 {
            Form::Small(small) => {
                let done = small.add(items, new);
                let added = Added { done, changed: new.contains(&true), ..Added::default() };
                if done == items.len() {
                    return added;
                }
                let rest = |layered: &mut Layered| layered.add_batch(&items[done..], &mut new[done..], env);
                let more = self.write(rest, |_| Added::default());
                Added { done: done + more.done, changed: added.changed | more.changed, ..more }
            }
            Form::Layered(layered) => layered.add_batch(items, new, env),
            Form::Window(window) => window.add(items, new, env),
        }
    }

    fn clear(&mut self) -> bool {
        self.write(Layered::clear, Window::clear)
    }

    fn foresee(&self, call: Coming, env: &dyn Env) -> Faults {
        match &self.0 {
            Form::Small(small) if call.touch == Touch::Read || small.has_room_for(call.count as u64) => {
                Faults::default()
            }
            _ => self.read(|layered| layered.foresee(call, env), |_| Faults::default()),
        }
    }

    fn probes_after(&self, items: u64) -> usize {
        match &self.0 {
            Form::Small(small) if small.has_room_for(items) => small.probes(),
            _ => self.read(|layered| layered.probes_after(items), |window| window.layers() + 1),
        }
    }

    #[inline(always)]
    fn may_be_sized_by_settings(&self) -> bool {
        let seed = match &self.0 {
            Form::Small(small) => small.params().seed,
            Form::Layered(layered) => layered.seed(),
            Form::Window(window) => window.params().seed,
        };
        seed.is_none_or(|seed| seed == REPLAY_SEED)
    }

    #[inline(always)]
    fn time(&self) -> Option<u64> {
        match &self.0 {
            Form::Small(_) => None,
            Form::Layered(layered) => layered.time(),
            Form::Window(window) => Some(window.time()),
        }
    }

    fn lifetime_ms(&self) -> Option<u64> {
        self.params().window.map(|seconds| u64::from(seconds.get()) * 1000)
    }

    #[inline(always)]
    fn is_behind(&self, now: u64) -> bool {
        self.time().is_some() && self.read(|layered| layered.is_behind(now), |window| window.is_behind(now))
    }

    fn restarted(&self, env: &dyn Env) -> Result<Option<Self>> {
        self.time().map(|_| Blueprint::like(self, env)?.build(env)).transpose()
    }

    #[inline(always)]
    fn catch_up(&mut self, env: &dyn Env) -> Result<bool> {
        if self.time().is_none() {
            return Ok(false);
        }
        env.check_clock()?;
        let now = env.now();
        Ok(self.is_behind(now) && env.knows_write_time() && self.advance(now))
    }
}
