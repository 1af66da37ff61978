//! Which filters can be merged, and by what.

use super::native::merge::Union;
use super::{Body, Env, Filter, Format};
use crate::error::{Error, Result};

impl Filter {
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
                let windows: Option<Vec<_>> = sources.iter().map(|source| source.window()).collect();
                let windows = windows.ok_or_else(other_kind)?;
                let time = window.merge_time(&windows, env)?;
                (window.merge(&windows, time, env)?, self.advance(time))
            }
            Body::Native(target) => {
                let chains = sources.iter().map(|source| match &source.body {
                    Body::Native(chain) => Ok(chain),
                    _ => Err(other_kind()),
                });
                let mut union = Union::plan(target, chains.collect::<Result<_>>()?)?;
                union.cost().admit(target.cost().bytes, env)?;
                union.allocate()?;
                (union.apply(target), false)
            }
        };
        if changed {
            self.start_era();
        }
        Ok(changed || advanced)
    }

    pub fn check_mergeable(&self) -> Result<()> {
        if self.format() == Format::Native { Ok(()) } else { Err(Error::NeedsNative("BF.MERGE")) }
    }
}
