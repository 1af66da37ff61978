//! Cutting the items of a call into batches, so that their cache misses overlap.

use arrayvec::ArrayVec;
use smallvec::SmallVec;

use super::pending::BATCH;
use crate::base::error::Error;
use crate::base::hash::Hash;

/// One answer for each item of a call. Short calls allocate nothing.
pub type Answers = SmallVec<[bool; 32]>;

/// The hashes of a batch.
pub(crate) type Hashes = ArrayVec<Hash, BATCH>;

/// How a call's items are added to a filter that counts repeats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AddMode {
    /// Leave out an item that looks present.
    pub only_absent: bool,
    /// Go on to the next item when the filter has no room for one.
    pub past_full: bool,
}

/// The outcome of adding or deleting items.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The items dealt with: all of them, unless `error` stopped the rest.
    pub done: usize,
    pub changed: bool,
    /// Whether some of those items were left out, although adding them would have changed the filter.
    pub left_out: bool,
    /// Whether the filter's size has changed.
    pub resized: bool,
    /// The layers that were added because the filter was full.
    pub growths: u32,
    pub error: Option<Error>,
}

impl Outcome {
    /// The outcome of these items and the ones that followed them.
    #[inline(always)]
    pub fn then(self, later: Self) -> Self {
        Self {
            done: self.done + later.done,
            changed: self.changed | later.changed,
            left_out: self.left_out | later.left_out,
            resized: self.resized | later.resized,
            growths: self.growths + later.growths,
            error: later.error,
        }
    }
}

/// Refills `batch`, and returns the place for its answers, or `None` when the items have run out.
#[inline(always)]
pub(super) fn next<'a, 'b>(
    items: &mut impl Iterator<Item = &'a [u8]>,
    batch: &mut ArrayVec<&'a [u8], BATCH>,
    answers: &'b mut Answers,
) -> Option<&'b mut [bool]> {
    batch.clear();
    while !batch.is_full()
        && let Some(item) = items.next()
    {
        batch.push(item);
    }
    let start = answers.len();
    (!batch.is_empty()).then(|| {
        answers.extend_from_slice(&[false; BATCH][..batch.len()]);
        &mut answers[start..]
    })
}

/// Passes batches to `apply` until it refuses an item, and appends the answers of those that it took.
#[inline(always)]
pub fn write<'a>(
    mut items: impl Iterator<Item = &'a [u8]>,
    answers: &mut Answers,
    mut apply: impl FnMut(&[&[u8]], &mut [bool]) -> Outcome,
) -> Outcome {
    let (mut total, mut batch, before) = (Outcome::default(), ArrayVec::new(), answers.len());
    while total.error.is_none()
        && let Some(answers) = next(&mut items, &mut batch, answers)
    {
        total = total.then(apply(&batch, answers));
    }
    answers.truncate(before + total.done);
    total
}
