//! What the server needs of a type of value, beyond what its data structure provides.

use super::handles::Handles;
use super::payload;
use crate::host::upkeep::timer::Task;
use crate::sketch::stored::{AofWriter, Stored};

/// A value that keys can hold.
pub trait KeyType: Stored {
    /// Runs on a primary at the value's wake time, with the key as its argument.
    fn on_wake() -> Option<Task> {
        None
    }

    /// Writes the commands that rebuild the value, which by default is one RESTORE.
    fn rewrite(&self, out: &mut dyn AofWriter) {
        payload::rewrite(self, out);
    }

    /// Returns a static. Each type has to declare its own, because a static cannot be generic.
    fn handles() -> &'static Handles<Self>;
}
