//! The filter that a key of the `BF` commands holds.

pub mod blueprint;
mod layered;
mod merge;
mod small;
pub mod stored;

use self::layered::{Body, Layered};
use self::small::Small;
use super::Filter;
use super::batch::Outcome;
use super::facts::{Counts, Facts, LayerFacts};
use super::params::{Format, Params, REPLAY_SEED};
use super::slices::Clock;
use super::window::Window;
use crate::base::env::Env;
use crate::base::error::Result;

#[derive(Debug)]
pub struct BloomFilter(Form);

#[derive(Debug)]
enum Form {
    Small(Small),
    Layered(Box<Layered>),
    Window(Window),
}

// With the 8 bytes that the host keeps beside it, a default filter is two allocations of 56 and 192 bytes. Both are
// size classes of the allocator, so nothing is wasted.
const _: () = assert!(size_of::<Option<BloomFilter>>() == 48);

impl BloomFilter {
    /// The filter in its smallest form.
    fn of(layered: Layered) -> Self {
        let mut filter = Self(Form::Layered(Box::new(layered)));
        filter.pack();
        filter
    }

    /// Turns a layered filter into a small one, if it fits in one.
    fn pack(&mut self) {
        if let Form::Layered(layered) = &self.0
            && let Some(small) = Small::of(layered)
        {
            self.0 = Form::Small(small);
        }
    }

    /// Calls `window` for a window, and `layers` for any other filter. A small one is unpacked for the call.
    fn write<R>(
        &mut self,
        layers: impl FnOnce(&mut Layered) -> R,
        window: impl FnOnce(&mut Window) -> R,
    ) -> R {
        let result = match &mut self.0 {
            Form::Small(small) => {
                let mut layered = Box::new(small.layered());
                let result = layers(&mut layered);
                self.0 = Form::Layered(layered);
                result
            }
            Form::Layered(layered) => layers(layered),
            Form::Window(it) => window(it),
        };
        self.pack();
        result
    }

    fn describe<R>(&self, read: impl FnOnce(&dyn Facts) -> R) -> R {
        match &self.0 {
            Form::Small(small) => read(small.layered().kind()),
            Form::Layered(layered) => read(layered.kind()),
            Form::Window(window) => read(window),
        }
    }

    #[inline(always)]
    fn body(&self) -> Option<&Body> {
        if let Form::Layered(layered) = &self.0 { Some(&layered.body) } else { None }
    }

    /// Adds one item without the work of a batch, and says whether it was new. `None` means that nothing was done,
    /// because the filter is a window or would have to grow.
    #[inline(always)]
    pub fn try_add_one(&mut self, item: &[u8]) -> Option<bool> {
        match &mut self.0 {
            Form::Small(small) => {
                let mut new = [false];
                (small.add(&[item], &mut new) == 1).then_some(new[0])
            }
            Form::Layered(layered) => match &mut layered.body {
                Body::Native(chain) => chain.try_add_one(item),
                Body::RedisBloom(chain) => chain.try_add_one(item),
                Body::Generations(_) => None,
            },
            Form::Window(_) => None,
        }
    }

    /// Moves a window on to `now`, and says whether it was behind.
    pub fn advance(&mut self, now: u64) -> bool {
        self.clock().is_some() && self.write(|layered| layered.advance(now), |window| window.advance(now))
    }

    pub fn params(&self) -> Params {
        if let Form::Small(small) = &self.0 { small.params() } else { self.describe(|facts| facts.params()) }
    }

    pub fn counts(&self, env: &dyn Env) -> Counts {
        self.describe(|facts| facts.counts(env))
    }

    pub fn facts(&self, env: &dyn Env) -> Vec<LayerFacts> {
        self.describe(|facts| facts.layer_facts(env))
    }

    /// The false-positive rate to expect from the filter as it stands.
    pub fn current_error(&self, env: &dyn Env) -> f64 {
        self.facts(env).iter().fold(0.0, |rate, layer| rate + layer.current_rate * (1.0 - rate))
    }

    /// How many layers were added because the filter was full.
    pub fn growths(&self) -> usize {
        self.describe(|facts| facts.growths())
    }
}

impl Filter for BloomFilter {
    #[inline(always)]
    fn format(&self) -> Format {
        if let Some(Body::RedisBloom(_)) = self.body() { Format::RedisBloom } else { Format::Native }
    }

    #[inline(always)]
    fn contains_one(&self, item: &[u8], env: &dyn Env) -> bool {
        match self.body() {
            Some(Body::Native(chain)) => chain.contains_one(item),
            Some(Body::RedisBloom(chain)) => chain.contains_one(item),
            _ => {
                let mut found = [false];
                self.contains_batch(&[item], &mut found, env);
                found[0]
            }
        }
    }

    #[inline(always)]
    fn contains_batch(&self, items: &[&[u8]], found: &mut [bool], env: &dyn Env) {
        match &self.0 {
            Form::Small(small) => small.contains(items, found),
            Form::Layered(layered) => layered.kind().contains(items, found, env),
            Form::Window(window) => window.contains(items, found, env),
        }
    }

    #[inline(always)]
    fn add_batch(&mut self, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Outcome {
        match &mut self.0 {
            Form::Small(small) => {
                let done = small.add(items, new);
                let added = Outcome { done, changed: new.contains(&true), ..Outcome::default() };
                if done == items.len() {
                    return added;
                }
                let rest =
                    |layered: &mut Layered| layered.kind_mut().add(&items[done..], &mut new[done..], env);
                added.then(self.write(rest, |_| Outcome::default()))
            }
            Form::Layered(layered) => layered.kind_mut().add(items, new, env),
            Form::Window(window) => window.add(items, new, env),
        }
    }

    fn clear(&mut self) -> bool {
        self.write(Layered::clear, Window::clear)
    }

    fn probes_after(&self, items: u64) -> usize {
        match &self.0 {
            Form::Small(small) if small.has_room_for(items) => small.probes(),
            _ => self.describe(|facts| facts.probes_after(items)),
        }
    }

    #[inline(always)]
    fn may_be_sized_by_settings(&self) -> bool {
        let seed = match self.body() {
            Some(Body::Native(chain)) => Some(chain.scheme.seed),
            _ => self.params().seed,
        };
        seed.is_none_or(|seed| seed == REPLAY_SEED)
    }

    #[inline(always)]
    fn clock(&self) -> Option<Clock> {
        match (&self.0, self.body()) {
            (Form::Window(window), _) => Some(window.clock()),
            (_, Some(Body::Generations(window))) => Some(window.clock()),
            _ => None,
        }
    }

    #[inline(always)]
    fn catch_up(&mut self, env: &dyn Env) -> Result<bool> {
        let Some(clock) = self.clock() else { return Ok(false) };
        env.check_clock()?;
        Ok(clock.is_behind(env.now()) && env.knows_write_time() && self.advance(env.now()))
    }
}
