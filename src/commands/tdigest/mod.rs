//! The `TDIGEST` commands: quantiles of a stream of numbers.

mod ask;
mod write;

use crate::base::error::{Error, Result};
use crate::base::parse;
use crate::host::{Arg, Family, Handles, KeyType, Part, PartKind};
use crate::sketch::t_digest::TDigest;

const NO_KEY: &str = "ERR T-Digest: key does not exist";
const MISSING: Error = Error::Missing(NO_KEY);
const SOURCE_MISSING: Error = Error::Message(NO_KEY);
const VALUES: Part = Part::new(c"value", PartKind::Double).repeated();

impl KeyType for TDigest {
    #[inline(always)]
    fn handles() -> &'static Handles<Self> {
        static HANDLES: Handles<TDigest> = Handles::new();
        &HANDLES
    }
}

pub fn family() -> Family {
    super::sketches::family::<TDigest>(c"tdigest", [write::commands(), ask::commands()])
}

#[inline(always)]
fn double(arg: &Arg, error: &'static str) -> Result<f64> {
    parse::double(arg.bytes()).ok_or(Error::Message(error))
}
