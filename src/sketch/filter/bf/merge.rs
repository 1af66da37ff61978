//! Checks that filters can be merged, and hands them to the union of their kind.

use super::{BloomFilter, Body};
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::sketch::filter::Filter;
use crate::sketch::filter::bloom::native::union::Union;
use crate::sketch::filter::params::Format;

impl BloomFilter {
    /// Becomes the union of itself and `sources`, and says whether that changed it.
    pub fn merge(&mut self, sources: &[&Self], env: &dyn Env) -> Result<bool> {
        let ours = self.params();
        sources.iter().chain([&&*self]).try_for_each(|filter| filter.check_mergeable())?;
        if let Some(name) = sources.iter().find_map(|source| ours.difference(&source.params())) {
            return Err(Error::MergeMismatch(name));
        }
        let other_kind = || Error::MergeMismatch("kind");
        let (changed, advanced) = match &mut self.body {
            Body::RedisBloom(_) => return Err(other_kind()),
            Body::Window(window) => {
                let windows = sources.iter().map(|source| match &source.body {
                    Body::Window(window) => Ok(&**window),
                    _ => Err(other_kind()),
                });
                let windows = windows.collect::<Result<Vec<_>>>()?;
                let time = window.merge_time(&windows, env)?;
                (window.merge(&windows, time, env)?, self.advance(time))
            }
            Body::Native(target) => {
                let chains = sources.iter().map(|source| match &source.body {
                    Body::Native(chain) => Ok(chain),
                    _ => Err(other_kind()),
                });
                let mut union = Union::plan(target, chains.collect::<Result<_>>()?)?;
                env::admit(env, union.cost(), target.cost().bytes)?;
                union.allocate()?;
                (union.apply(target), false)
            }
        };
        if changed {
            self.invalidate_dumps();
        }
        Ok(changed || advanced)
    }

    pub fn check_mergeable(&self) -> Result<()> {
        if self.format() == Format::Native { Ok(()) } else { Err(Error::NeedsNative("BF.MERGE")) }
    }
}
