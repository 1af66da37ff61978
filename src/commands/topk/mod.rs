//! The `TOPK` commands: lists of the most frequent items.

mod add;
mod ask;
mod create;

use crate::base::error::Error;
use crate::host::{Family, Handles, KeyType};
use crate::sketch::top_k::TopK;

const MISSING: Error = Error::Missing("TopK: key does not exist");

impl KeyType for TopK {
    #[inline(always)]
    fn handles() -> &'static Handles<Self> {
        static HANDLES: Handles<TopK> = Handles::new();
        &HANDLES
    }
}

pub fn family() -> Family {
    super::sketches::family::<TopK>(c"topk", [vec![create::command()], add::commands(), ask::commands()])
}
