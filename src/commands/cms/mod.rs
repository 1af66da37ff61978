//! The `CMS` commands: count-min sketches.

mod count;
mod create;
mod merge;

use crate::base::error::Error;
use crate::host::{Family, Handles, KeyType};
use crate::sketch::count_min::CountMin;

const MISSING: Error = Error::Message("CMS: key does not exist");

impl KeyType for CountMin {
    #[inline(always)]
    fn handles() -> &'static Handles {
        static HANDLES: Handles = Handles::new();
        &HANDLES
    }
}

pub fn family() -> Family {
    super::sketches::family::<CountMin>(
        c"cms",
        [create::commands(), count::commands(), vec![merge::command()]],
    )
}
