//! Temporary keys, which either take the place of other keys or are deleted.

use std::hash::{BuildHasher, RandomState};

use anyhow::{Context, Result};
use redis::cluster_routing::Slot;
use redis::cmd;

use super::Link;
use crate::report;

/// Owns the connection, so that it can delete its keys however the work ends.
pub struct Staging {
    pub link: Link,
    /// Each temporary key, and the key that it stands for.
    pairs: Vec<(String, String)>,
}

impl Staging {
    pub fn new(link: Link) -> Self {
        Self { link, pairs: Vec::new() }
    }

    /// A new name in the slot of `key`. It starts like `key`, so that the same ACL rules cover it.
    pub fn stand_in(&mut self, key: &str) -> String {
        let run = RandomState::new().hash_one(()) as u32;
        let mut names = (0u64..).map(|number| format!("{key}:bloomline-tmp:{run:08x}:{number}"));
        let fits = |name: &String| !self.link.is_cluster() || Slot::for_key(name) == Slot::for_key(key);
        let name = names.find(fits).expect("some number gives each slot");
        self.pairs.push((name.clone(), key.into()));
        name
    }

    /// Renames each temporary key, which readers see as one step. The old key's expiry stays.
    pub fn swap(&mut self) -> Result<()> {
        while let Some((temporary, key)) = self.pairs.last() {
            let link = &mut self.link;
            if let left @ 1.. = link.read::<i64>(key, cmd("PTTL").arg(key))? {
                link.write::<()>(key, cmd("PEXPIRE").arg(temporary).arg(left))?;
            }
            let rename = cmd("RENAME").arg(temporary).arg(key).clone();
            // If the reply is lost, the temporary key tells whether the command ran.
            while link.write_once::<()>(key, &rename).with_context(|| format!("swapping {key} in"))?.is_none()
                && link.read(key, cmd("EXISTS").arg(temporary))?
            {}
            self.pairs.pop();
        }
        Ok(())
    }

    pub fn discard(&mut self) {
        for (temporary, _) in std::mem::take(&mut self.pairs) {
            if let Err(error) = self.link.write::<()>(&temporary, cmd("UNLINK").arg(&temporary)) {
                return report::say(format_args!("keys like {temporary} are left behind: {error:#}"));
            }
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.discard();
    }
}
