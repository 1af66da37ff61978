//! Counters for the numbers of a shard that were added more often than its lines hold them.

use bytemuck::Zeroable;
use bytes::{Buf, BufMut};

use super::layer::Extra;
use super::shard::Shard;
use crate::base::cpu::Kernel;
use crate::base::error::{Error, Result};
use crate::base::memory::cost::size_class;

/// Pairs of a number and its further copies, sorted. Most shards have none, and then this is one
/// null pointer.
#[derive(Debug, Default, Zeroable)]
#[allow(clippy::box_collection)]
pub struct Repeats(Option<Box<Vec<[u64; 2]>>>);

/// More copies than this cannot have been added, and their sums cannot overflow.
const MOST_REPEATS: u64 = 1 << 42;

fn capacity_for(len: usize) -> usize {
    size_class(len * size_of::<[u64; 2]>()) / size_of::<[u64; 2]>()
}

impl Repeats {
    #[inline(always)]
    fn pairs(&self) -> &[[u64; 2]] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    fn search(&self, number: u64) -> std::result::Result<usize, usize> {
        self.pairs().binary_search_by_key(&number, |pair| pair[0])
    }

    pub fn count(&self, number: u64) -> u64 {
        self.search(number).map_or(0, |index| self.pairs()[index][1])
    }

    pub fn total(&self) -> u64 {
        self.pairs().iter().map(|pair| pair[1]).sum()
    }

    /// `admit` is asked before more memory is taken.
    pub fn add(&mut self, number: u64, admit: impl FnOnce(u64) -> Result<()>) -> Result<()> {
        let (found, len) = (self.search(number), self.pairs().len());
        let extra = (size_of::<[u64; 2]>() * (capacity_for(len + 1) - capacity_for(len))) as u64;
        if found.is_err() && extra > 0 {
            admit(extra)?;
        }
        let pairs = self.0.get_or_insert_default();
        match found {
            Ok(index) if pairs[index][1] >= MOST_REPEATS => return Err(Error::Full),
            Ok(index) => pairs[index][1] += 1,
            Err(index) => {
                pairs
                    .try_reserve_exact(capacity_for(len + 1) - len)
                    .or(Err(Error::AllocationFailed { needed: extra }))?;
                pairs.insert(index, [number, 1]);
            }
        }
        Ok(())
    }

    /// Takes one copy away, and says whether there was one.
    pub fn remove(&mut self, number: u64) -> bool {
        let (Ok(index), Some(pairs)) = (self.search(number), &mut self.0) else { return false };
        pairs[index][1] -= 1;
        if pairs[index][1] == 0 {
            pairs.remove(index);
            pairs.shrink_to(capacity_for(pairs.len()));
            self.0.take_if(|pairs| pairs.is_empty());
        }
        true
    }
}

impl Extra for Repeats {
    /// Two items share a number now and then, and a second entry is cheaper than a counter.
    const MOST_COPIES: u32 = 2;

    #[inline(always)]
    fn bytes(&self) -> u64 {
        self.0
            .as_ref()
            .map_or(0, |pairs| (size_of::<Vec<u8>>() + pairs.capacity() * size_of::<[u64; 2]>()) as u64)
    }

    fn put(&self, out: &mut Vec<u8>) {
        out.put_u32_le(self.pairs().len() as u32);
        self.pairs().as_flattened().iter().for_each(|&word| out.put_u64_le(word));
    }

    fn take(input: &mut &[u8], shard: &Shard) -> Result<Self> {
        let len = input.try_get_u32_le()?.min(shard.entries) as usize;
        let mut pairs: Vec<[u64; 2]> = Vec::with_capacity(capacity_for(len));
        for _ in 0..len {
            let (number, count) = (input.try_get_u64_le()?, input.try_get_u64_le()?);
            let held = shard.find(Kernel::best(), shard.spot(number)).copies == Self::MOST_COPIES;
            if !held
                || !(1..=MOST_REPEATS).contains(&count)
                || pairs.last().is_some_and(|last| last[0] >= number)
            {
                return Err(Error::Damaged("a counter of repeats is out of place"));
            }
            pairs.push([number, count]);
        }
        Ok(Self((len > 0).then(|| Box::new(pairs))))
    }
}
