//! The `CMS` commands: count-min sketches.

mod count;
mod create;
mod merge;

use crate::base::error::Error;
use crate::host::{Family, Handles, KeyType};
use crate::sketch::count_min::CountMin;

const NO_KEY: &str = "CMS: key does not exist";
const MISSING: Error = Error::Missing(NO_KEY);
const SOURCE_MISSING: Error = Error::Message(NO_KEY);

impl KeyType for CountMin {
    #[inline(always)]
    fn handles() -> &'static Handles<Self> {
        static HANDLES: Handles<CountMin> = Handles::new();
        &HANDLES
    }
}

pub fn family() -> Family {
    super::sketches::family::<CountMin>(
        c"cms",
        [create::commands(), count::commands(), vec![merge::command()]],
    )
}
