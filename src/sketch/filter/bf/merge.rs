//! Checks that filters can be merged, and hands them to the union of their kind.

use super::{BloomFilter, Form};
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::sketch::filter::Filter;
use crate::sketch::filter::params::Format;

/// Windows that release 0.1.0 created are made of Bloom filters, and later ones of fingerprints.
const OTHER_KIND: Error = Error::Message(
    "ERR cannot merge: a window that release 0.1.0 created merges only with others of that release",
);

impl BloomFilter {
    /// Becomes the union of itself and `sources`, and says whether that changed it.
    pub fn merge(&mut self, sources: &[&Self], env: &dyn Env) -> Result<bool> {
        let ours = self.params();
        sources.iter().chain([&&*self]).try_for_each(|filter| filter.check_mergeable())?;
        if let Some(name) = sources.iter().find_map(|source| ours.difference(&source.params())) {
            return Err(Error::MergeMismatch(name));
        }
        let (mut unpacked, mut layers, mut windows) = (Vec::new(), Vec::new(), Vec::new());
        for source in sources {
            match &source.0 {
                Form::Small(small) => unpacked.push(small.layered()),
                Form::Layered(layered) => layers.push(&**layered),
                Form::Window(window) => windows.push(window),
            }
        }
        layers.extend(&unpacked);
        self.write(
            |layered| if windows.is_empty() { layered.merge(&layers, env) } else { Err(OTHER_KIND) },
            |window| if layers.is_empty() { window.merge(&windows, env) } else { Err(OTHER_KIND) },
        )
    }

    pub fn check_mergeable(&self) -> Result<()> {
        if self.format() == Format::Native { Ok(()) } else { Err(Error::NeedsNative("BF.MERGE")) }
    }
}
