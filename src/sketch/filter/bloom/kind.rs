//! What the kinds of filter that are made of Bloom layers have in common.

use crate::base::env::Env;
use crate::base::memory::cost::Cost;
use crate::sketch::filter::batch::Outcome;
use crate::sketch::filter::facts::Facts;
use crate::sketch::filter::layers::Layers;

/// A filter whose state is a header and layers of bits. Dumps and copies rely on two facts about it:
/// a filter that counts no items has no bit set, and adding only ever sets bits.
///
/// A batch holds at most `BATCH` items. The caller fills `found` and `new` with `false`.
pub trait BloomKind: Facts + Layers {
    fn contains(&self, items: &[&[u8]], found: &mut [bool], env: &dyn Env);
    fn add(&mut self, items: &[&[u8]], new: &mut [bool], env: &dyn Env) -> Outcome;
    /// Goes back to an empty first layer.
    fn clear(&mut self);
    /// The allocations outside the `BloomFilter` itself.
    fn cost(&self) -> Cost;
    /// Everything but the bits. `dump_epoch` is for the formats that can store it.
    fn header(&self, dump_epoch: u32) -> Vec<u8>;
}
