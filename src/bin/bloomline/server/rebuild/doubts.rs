//! The items that were written while the export ran, in a set that counts repeats.
//!
//! The export may or may not have seen such a write. So the item is left out of the export, and gets the copies
//! that its writes alone would leave. If it may have had several copies, it keeps those that the export lists too,
//! because a copy too many is better than a member that is lost.

use std::collections::HashMap;

use bloomline::base::record::Op;
use xxhash_rust::xxh3::xxh3_128;

/// This many take under 40 MB. More are dealt with in several passes over the export.
const MOST_A_PASS: u64 = 1_600_000;

#[derive(Default)]
struct Doubt {
    copies: u16,
    listed: u8,
    /// Whether it outlasted its last deletion.
    had_several: bool,
}

/// The doubts of one pass, which has the items with certain hashes.
pub struct Doubts {
    pass: u64,
    passes: u64,
    /// By 96 bits of the item's hash.
    items: HashMap<[u32; 3], Doubt>,
}

impl Doubts {
    /// An empty value for each pass that this many writes need.
    pub fn passes(writes: u64) -> impl Iterator<Item = Self> {
        let passes = writes.div_ceil(MOST_A_PASS).max(1);
        (0..passes).map(move |pass| Self {
            pass,
            passes,
            items: HashMap::with_capacity((writes / passes) as usize),
        })
    }

    pub fn are_none(&self) -> bool {
        self.passes == 1 && self.items.is_empty()
    }

    /// `None` for an item of another pass.
    fn key(&self, item: &[u8]) -> Option<[u32; 3]> {
        let [pass, key @ ..]: [u32; 4] = bytemuck::cast(xxh3_128(item));
        (u64::from(pass) % self.passes == self.pass).then_some(key)
    }

    pub fn note(&mut self, op: Op, item: &[u8]) {
        let Some(key) = self.key(item) else { return };
        let Doubt { copies, had_several, .. } = self.items.entry(key).or_default();
        *copies = match op {
            Op::Add => copies.saturating_add(1),
            Op::AddIfAbsent => (*copies).max(1),
            Op::Delete | Op::DeleteOneOfSeveral => {
                *had_several = op == Op::DeleteOneOfSeveral;
                copies.saturating_sub(1)
            }
        };
    }

    /// Whether this pass loads an item of the export.
    pub fn admit(&mut self, item: &[u8]) -> bool {
        let Some(key) = self.key(item) else { return false };
        self.items.get_mut(&key).is_none_or(|Doubt { listed, .. }| {
            *listed = listed.saturating_add(1);
            *listed > 1
        })
    }

    /// The copies that an item still needs once the export is loaded. It gets them only once.
    pub fn take(&mut self, item: &[u8]) -> usize {
        let doubt = self.key(item).and_then(|key| self.items.remove(&key));
        doubt.map_or(0, |it| {
            usize::from(it.copies) + usize::from(it.listed > 1 || it.listed == 1 && it.had_several)
        })
    }
}
