//! The union of chains that share their parameters and seed: layer by layer, a bitwise OR.
//!
//! It takes three steps, so that a merge of several chains either happens whole or not at all:
//! [`Union::plan`] only reads, [`Union::allocate`] can fail, and [`Union::apply`] cannot.

use super::blocked::Blocked;
use super::{Native, lines, model};
use crate::base::cpu::Kernel;
use crate::base::error::{Error, Result};
use crate::base::memory::cache::PAGE_BYTES;
use crate::base::memory::cost::Cost;
use crate::base::memory::{bits, boxed};
use crate::sketch::filter::bloom::chain::Chain;
use crate::sketch::filter::bloom::layer::BloomLayer;

pub struct Union<'a> {
    sources: Vec<&'a Chain<Native>>,
    /// The items of each layer of the result.
    items: Vec<u64>,
    /// The layers that the target lacks.
    fresh: Vec<BloomLayer<Blocked>>,
}

impl<'a> Union<'a> {
    pub fn plan(target: &Chain<Native>, sources: Vec<&'a Chain<Native>>) -> Result<Self> {
        let (mut items, mut fresh) = (Vec::new(), Vec::new());
        for depth in 0.. {
            let chains = std::iter::once(target).chain(sources.iter().copied());
            let layers: Vec<_> = chains.filter_map(|chain| chain.layers.get(depth)).collect();
            let Some(&first) = layers.first() else { break };
            if layers.iter().any(|layer| (layer.layout, lines(layer)) != (first.layout, lines(first))) {
                return Err(Error::MergeMismatch("the size of their layers"));
            }
            items.push(count_items(first, layers, target.scheme.rate(depth))?);
            if depth >= target.layers.len() {
                fresh.push(BloomLayer::planned(first.layout, first.store.capacity, first.store.bits.len()));
            }
        }
        Ok(Self { sources, items, fresh })
    }

    /// The memory cost of the layers to be added to the target.
    pub fn cost(&self) -> Cost {
        self.fresh.iter().map(BloomLayer::cost).sum()
    }

    pub fn allocate(&mut self) -> Result<()> {
        self.fresh.iter_mut().try_for_each(|layer| layer.store.bits.allocate())
    }

    /// Says whether the target changed.
    pub fn apply(self, target: &mut Chain<Native>) -> bool {
        let mut changed = !self.fresh.is_empty();
        boxed::extend(&mut target.layers, self.fresh);
        for (depth, (layer, items)) in target.layers.iter_mut().zip(self.items).enumerate() {
            let mut gained = false;
            for source in self.sources.iter().filter_map(|source| source.layers.get(depth)) {
                let (ours, theirs) = (layer.store.bits.bytes_mut(), source.store.bits.bytes());
                gained |= Kernel::best().run(
                    #[inline(always)]
                    |_| bits::absorb(ours, theirs),
                );
            }
            if gained {
                layer.store.items = items;
                changed = true;
            }
        }
        changed
    }
}

/// Estimates the items in the union of layers like `first`, and refuses if they do not fit in one.
fn count_items(first: &BloomLayer<Blocked>, mut layers: Vec<&BloomLayer<Blocked>>, rate: f64) -> Result<u64> {
    layers.retain(|layer| layer.store.items > 0);
    let capacity = first.store.capacity;
    let sum = layers.iter().fold(0u64, |sum, layer| sum.saturating_add(layer.store.items));
    let Some(&fullest) = layers.iter().max_by_key(|layer| layer.store.items).filter(|_| layers.len() > 1)
    else {
        return Ok(sum);
    };
    let ones = count_ones(&layers);
    let (estimate, noise) = model::estimate_items(first.layout, lines(first), ones);
    let fits = sum <= capacity || estimate <= model::offered(first.layout, capacity, rate) + noise;
    // If the others add no bits to the fullest layer, accept it even if the estimate is over capacity.
    if !fits && ones > count_ones(&[fullest]) {
        return Err(Error::MergeOverflow { items: (estimate as u64).min(sum), capacity });
    }
    Ok((libm::round(estimate) as u64).clamp(fullest.store.items, sum.min(capacity)))
}

/// The bits that are set in any of the layers, which are not empty and have one size.
fn count_ones(layers: &[&BloomLayer<Blocked>]) -> u64 {
    Kernel::best().run(
        #[inline(always)]
        |_| {
            let mut ones = 0;
            for start in (0..layers[0].store.bits.len()).step_by(PAGE_BYTES) {
                let mut union = [0u64; PAGE_BYTES / 8];
                for layer in layers {
                    let words = layer.store.bits.bytes()[start..].as_chunks().0;
                    union.iter_mut().zip(words).for_each(|(all, word)| *all |= u64::from_le_bytes(*word));
                }
                ones += union.iter().map(|word| u64::from(word.count_ones())).sum::<u64>();
            }
            ones
        },
    )
}
