//! Cutting the items of a call into batches, so that their cache misses overlap.

use arrayvec::ArrayVec;
use smallvec::SmallVec;

use super::pending::BATCH;
use crate::base::error::Error;

/// One answer for each item of a call. Short calls allocate nothing.
pub type Answers = SmallVec<[bool; 32]>;

/// The outcome of adding items.
#[derive(Debug, Default)]
pub struct Added {
    /// The items dealt with: all of them, unless `error` stopped the rest.
    pub done: usize,
    pub changed: bool,
    /// Whether the filter's size has changed.
    pub resized: bool,
    /// The layers that were added because the filter was full.
    pub growths: u32,
    pub error: Option<Error>,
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
pub(crate) fn write<'a>(
    mut items: impl Iterator<Item = &'a [u8]>,
    answers: &mut Answers,
    mut apply: impl FnMut(&[&[u8]], &mut [bool]) -> Added,
) -> Added {
    let (mut total, mut batch, before) = (Added::default(), ArrayVec::new(), answers.len());
    while total.error.is_none()
        && let Some(answers) = next(&mut items, &mut batch, answers)
    {
        let Added { done, changed, resized, growths, error } = apply(&batch, answers);
        total = Added {
            done: total.done + done,
            changed: total.changed | changed,
            resized: total.resized | resized,
            growths: total.growths + growths,
            error,
        };
    }
    answers.truncate(before + total.done);
    total
}
