//! Counters for the numbers of a shard that were added more often than its lines hold them.
//!
//! They are divided by their numbers' high bits into parts of a few hundred, so an add moves few bytes however many
//! there are. The layout follows from the counts alone, so a copy has the same size.

use bytemuck::Zeroable;
use bytes::{Buf, BufMut};

use super::layer::Extra;
use super::overflow::Overflow;
use super::shard::Shard;
use crate::base::cpu::Kernel;
use crate::base::error::{Error, Result};
use crate::base::memory::boxed;

/// More copies than this cannot have been added, and their sums cannot overflow.
const MOST_REPEATS: u64 = 1 << 42;
/// The parts are doubled when they have more counters than this on average.
const MOST_PER_PART: usize = 384;
/// A part's range is cut into this many, to guess where a number is.
const SHARES: usize = 256;

/// A number, and its further copies.
type Pair = (u64, u64);

/// Most shards have no counters, and then this is one null pointer.
#[derive(Debug, Default, Zeroable)]
pub struct Repeats(Option<Box<Counters>>);

#[derive(Debug)]
struct Counters {
    parts: Box<[Part]>,
    /// The low bits of a number that its part stores.
    low_bits: u32,
    len: usize,
    bytes: usize,
}

/// Sorted numbers, and the count of each. The counts are as wide as the largest needs.
#[derive(Debug)]
struct Part {
    numbers: Overflow,
    counts: Overflow,
}

fn packed(values: impl Iterator<Item = u64> + Clone, most: u64) -> Result<Overflow> {
    let mut bytes = boxed::room_for(8 * values.clone().count())?;
    values.for_each(|value| bytes.extend_from_slice(&value.to_le_bytes()[..Overflow::width(most)]));
    Overflow::from_packed(most, &bytes)
}

fn values(packed: &Overflow) -> impl Iterator<Item = u64> + Clone {
    (0..packed.len()).filter_map(|index| packed.get(index))
}

fn packed_counts(counts: impl Iterator<Item = u64> + Clone) -> Result<Overflow> {
    packed(counts.clone(), counts.max().unwrap_or(0))
}

fn parts_for(len: usize) -> usize {
    len.div_ceil(MOST_PER_PART).next_power_of_two()
}

impl Part {
    fn bytes(&self) -> usize {
        self.numbers.bytes() + self.counts.bytes()
    }

    fn set_count(&mut self, index: usize, old: u64, new: u64) -> Result<()> {
        if Overflow::width(old) == Overflow::width(new) {
            self.counts.set(index, new);
            return Ok(());
        }
        let counts =
            values(&self.counts).enumerate().map(|(at, count)| if at == index { new } else { count });
        packed_counts(counts).map(|counts| self.counts = counts)
    }
}

impl Counters {
    /// `pairs` are sorted, and their numbers are below `range`.
    fn of(mut pairs: &[Pair], range: u64) -> Result<Option<Box<Self>>> {
        let (len, count) = (pairs.len(), parts_for(pairs.len()));
        let low_bits = range.next_power_of_two().ilog2().saturating_sub(count.ilog2());
        let (mut parts, mask) = (boxed::room_for(count)?, (1 << low_bits) - 1);
        for index in 0..count as u64 {
            let own;
            (own, pairs) = pairs.split_at(pairs.partition_point(|pair| pair.0 >> low_bits <= index));
            let numbers = packed(own.iter().map(|pair| pair.0 & mask), mask)?;
            parts.push(Part { numbers, counts: packed_counts(own.iter().map(|pair| pair.1))? });
        }
        let bytes = size_of::<Self>() + size_of_val(&*parts) + parts.iter().map(Part::bytes).sum::<usize>();
        Ok((len > 0).then(|| Box::new(Self { parts: parts.into(), low_bits, len, bytes })))
    }

    /// The number's part, its low bits, and which of the part's [`SHARES`] those are in.
    #[inline(always)]
    fn split(&self, number: u64) -> (usize, u64, usize) {
        let low = number & ((1 << self.low_bits) - 1);
        (
            (number >> self.low_bits) as usize,
            low,
            ((u128::from(low) * SHARES as u128) >> self.low_bits) as usize,
        )
    }

    /// The number's part, its low bits, its index there, and its count.
    fn search(&self, number: u64) -> (usize, u64, usize, u64) {
        let (part, low, share) = self.split(number);
        let Part { numbers, counts } = &self.parts[part];
        let index = numbers.rank(low, share, SHARES);
        (part, low, index, counts.get(index).filter(|_| numbers.get(index) == Some(low)).unwrap_or(0))
    }

    fn edit<R>(&mut self, part: usize, change: impl FnOnce(&mut Part) -> R) -> R {
        let part = &mut self.parts[part];
        let before = (part.bytes(), part.numbers.len());
        let result = change(part);
        (self.bytes, self.len) =
            (self.bytes + part.bytes() - before.0, self.len + part.numbers.len() - before.1);
        result
    }
}

impl Repeats {
    fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |counters| counters.len)
    }

    fn pairs(&self) -> impl Iterator<Item = Pair> {
        self.0.iter().flat_map(|counters| {
            counters.parts.iter().zip(0u64..).flat_map(|(part, index)| {
                let high = index << counters.low_bits;
                values(&part.numbers).map(move |low| high | low).zip(values(&part.counts))
            })
        })
    }

    /// Lays the counters out anew, with one more if there is a `new` number.
    fn rebuild(&mut self, new: Option<u64>, range: u64) -> Result<()> {
        let mut pairs = boxed::room_for(self.len() + 1)?;
        pairs.extend(self.pairs());
        new.inspect(|&number| pairs.insert(pairs.partition_point(|pair| pair.0 < number), (number, 1)));
        Counters::of(&pairs, range).map(|counters| self.0 = counters)
    }

    #[inline(always)]
    pub fn prefetch(&self, number: u64) {
        let Some(counters) = &self.0 else { return };
        let (part, _, share) = counters.split(number);
        counters.parts[part].numbers.prefetch(share, SHARES);
        counters.parts[part].counts.prefetch(share, SHARES);
    }

    pub fn count(&self, number: u64) -> u64 {
        self.0.as_ref().map_or(0, |counters| counters.search(number).3)
    }

    pub fn total(&self) -> u64 {
        self.pairs().map(|pair| pair.1).sum()
    }

    /// The shard's numbers are below `range`. `admit` is asked before more memory is taken.
    pub fn add(&mut self, number: u64, range: u64, admit: impl FnOnce(u64) -> Result<()>) -> Result<()> {
        let Some(counters) = &mut self.0 else {
            admit((size_of::<Counters>() + size_of::<Part>() + 16) as u64)?;
            return self.rebuild(Some(number), range);
        };
        match counters.search(number) {
            (.., MOST_REPEATS..) => Err(Error::Full),
            (part, _, index, count @ 1..) => {
                counters.edit(part, |part| part.set_count(index, count, count + 1))
            }
            _ if parts_for(counters.len + 1) > counters.parts.len() => {
                admit(size_of_val(&*counters.parts) as u64)?;
                self.rebuild(Some(number), range)
            }
            (part, low, index, _) => counters.edit(part, |Part { numbers, counts }| {
                let extra = numbers.next_step() + counts.next_step();
                (extra > 0).then(|| admit(extra as u64)).transpose()?;
                numbers.insert(index, low)?;
                counts.insert(index, 1).inspect_err(|_| numbers.remove(index))
            }),
        }
    }

    /// Takes one copy away, and says whether there was one. If no smaller block can be had, the larger one will do.
    pub fn remove(&mut self, number: u64, range: u64) -> bool {
        let Some(counters) = &mut self.0 else { return false };
        let (part, _, index, count) = counters.search(number);
        counters.edit(part, |part| match count {
            0 => {}
            1 => {
                part.numbers.remove(index);
                part.counts.remove(index);
            }
            _ => {
                part.set_count(index, count, count - 1).unwrap_or_else(|_| part.counts.set(index, count - 1))
            }
        });
        if counters.len == 0 {
            self.0 = None;
        } else if parts_for(counters.len) < counters.parts.len() {
            let _ = self.rebuild(None, range);
        }
        count > 0
    }
}

impl Extra for Repeats {
    /// Two items share a number now and then, and a second entry is cheaper than a counter.
    const MOST_COPIES: u32 = 2;

    #[inline(always)]
    fn bytes(&self) -> u64 {
        self.0.as_ref().map_or(0, |counters| counters.bytes as u64)
    }

    fn put(&self, out: &mut Vec<u8>) {
        out.put_u32_le(self.len() as u32);
        self.pairs().flat_map(<[u64; 2]>::from).for_each(|word| out.put_u64_le(word));
    }

    fn take(input: &mut &[u8], shard: &Shard, range: u64) -> Result<Self> {
        let len = input.try_get_u32_le()?.min(shard.entries) as usize;
        let mut pairs = boxed::room_for::<Pair>(len)?;
        for _ in 0..len {
            let (number, count) = (input.try_get_u64_le()?, input.try_get_u64_le()?);
            let held =
                number < range && shard.find(Kernel::best(), shard.spot(number)).copies == Self::MOST_COPIES;
            if !held
                || !(1..=MOST_REPEATS).contains(&count)
                || pairs.last().is_some_and(|last| last.0 >= number)
            {
                return Err(Error::Damaged("a counter of repeats is out of place"));
            }
            pairs.push((number, count));
        }
        if len == 0 { Ok(Self(None)) } else { Counters::of(&pairs, range).map(Self) }
    }

    fn duplicate(&self) -> Result<Self> {
        let Some(counters) = &self.0 else { return Ok(Self(None)) };
        let copy =
            |part: &Part| Ok(Part { numbers: part.numbers.duplicate()?, counts: part.counts.duplicate()? });
        Ok(Self(Some(Box::new(Counters {
            parts: counters.parts.iter().map(copy).collect::<Result<_>>()?,
            ..**counters
        }))))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn counters_follow_a_map_up_and_down_and_have_the_size_of_new_ones() {
        let mut random = fastrand::Rng::with_seed(26);
        for range in [8, 3000, 1 << 20, 1 << 62] {
            let numbers: Vec<_> = (0..2000).map(|_| random.u64(..range)).collect();
            let (mut repeats, mut model) = (Repeats::default(), BTreeMap::<u64, u64>::new());
            for step in 0..30_000 {
                let most = if random.bool() { 3 } else { numbers.len() };
                let number = numbers[random.usize(..most)];
                let count = model.entry(number).or_default();
                if random.u8(..10) < if step < 10_000 { 8 } else { 1 } {
                    *count += repeats.add(number, range, |_| Ok(())).map(|()| 1).unwrap();
                } else {
                    assert_eq!(repeats.remove(number, range), *count > 0);
                    *count = count.saturating_sub(1);
                }
                assert_eq!(repeats.count(number), *count);
                if step % 1000 == 0 {
                    let pairs: Vec<_> =
                        model.iter().map(|(&number, &count)| (number, count)).filter(|it| it.1 > 0).collect();
                    assert!(repeats.pairs().eq(pairs.clone()));
                    assert_eq!(repeats.bytes(), Repeats(Counters::of(&pairs, range).unwrap()).bytes());
                }
            }
        }
    }
}
