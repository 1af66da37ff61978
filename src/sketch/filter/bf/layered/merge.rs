//! Hands filters that have the same parameters to the union of their kind.

use super::{Body, Layered};
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::sketch::filter::bloom::kind::BloomKind;
use crate::sketch::filter::bloom::native::union::Union;

impl Layered {
    /// Becomes the union of itself and `sources`, and says whether that changed it.
    pub fn merge(&mut self, sources: &[&Self], env: &dyn Env) -> Result<bool> {
        let other_kind = || Error::MergeMismatch("kind");
        let (changed, advanced) = match &mut self.body {
            Body::RedisBloom(_) => return Err(other_kind()),
            Body::Generations(window) => {
                let windows = sources.iter().map(|source| match &source.body {
                    Body::Generations(window) => Ok(&**window),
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
            self.start_dump_epoch();
        }
        Ok(changed || advanced)
    }
}
