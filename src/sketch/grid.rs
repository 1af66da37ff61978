//! Rows of cells, in each of which an item has one cell. Count-min and top-k sketches are built on it.
//!
//! In row `r` an item's cell is `MurmurHash2(item, r) % width`, as in RedisBloom.

use arrayvec::ArrayVec;
use wide::u32x8;
use xxhash_rust::xxh3::xxh3_128;

use crate::base::cpu::Kernel;
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::bits::Bits;
use crate::base::memory::block::{Block, Mover};
use crate::base::memory::cache;
use crate::base::memory::cost::{Cost, MAX_BYTES};

/// The most rows of a new sketch. Each row costs every call time, and 1,074 give the least error that
/// a double can name.
pub const MAX_DEPTH: u64 = 2048;
/// The seed of an item's fingerprint.
const FINGERPRINT_SEED: u32 = 1919;
const LANES: usize = 8;
/// The cells of a batch are worked out and fetched about so many at a time.
const GROUP_CELLS: usize = 128;
/// A smaller grid stays in the CPU's cache.
const FETCH_FROM: usize = 256 << 10;

/// MurmurHash2 under eight seeds. The seed has no part in the scrambling of a block, so that is done once.
#[inline(always)]
fn murmur2(item: &[u8], seeds: u32x8) -> [u32; LANES] {
    const M: u32 = 0x5bd1_e995;
    let (blocks, tail) = item.as_chunks();
    let (mut hashes, m) = (seeds ^ u32x8::splat(item.len() as u32), u32x8::splat(M));
    for &block in blocks {
        let scrambled = u32::from_le_bytes(block).wrapping_mul(M);
        hashes = (hashes * m) ^ u32x8::splat((scrambled ^ scrambled >> 24).wrapping_mul(M));
    }
    if !tail.is_empty() {
        hashes =
            (hashes ^ u32x8::splat(tail.iter().rfold(0, |later, &byte| later << 8 | u32::from(byte)))) * m;
    }
    hashes = (hashes ^ hashes >> 13u32) * m;
    (hashes ^ hashes >> 15u32).to_array()
}

pub fn fingerprint(item: &[u8]) -> u32 {
    murmur2::murmur2(item, FINGERPRINT_SEED)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub width: u64,
    pub depth: u64,
}

impl Size {
    /// The bytes of all the cells, unless that is past the limit on a value.
    pub fn bytes(self, cell: usize) -> Option<usize> {
        let bytes = self.width.checked_mul(self.depth)?.checked_mul(cell as u64)?;
        (1..=MAX_BYTES).contains(&bytes).then_some(bytes as usize)
    }
}

#[derive(Debug)]
pub struct Grid {
    pub size: Size,
    /// The bytes of a cell.
    pub cell: usize,
    /// 2^64 / width, rounded up, with which two multiplications give a remainder.
    inverse: u64,
    bits: Bits,
}

/// Where an item is in a grid.
#[derive(Clone, Copy)]
pub struct Spot<'a> {
    pub item: &'a [u8],
    /// The index of its cell in each row.
    pub cells: &'a [usize],
    pub fingerprint: u32,
}

impl Grid {
    fn of(size: Size, cell: usize, bits: Bits) -> Self {
        Self { size, cell, inverse: (u64::MAX / size.width).wrapping_add(1), bits }
    }

    /// An empty grid, if there is room for it and for `more`.
    pub fn allocate(size: Size, cell: usize, more: Cost, env: &dyn Env) -> Result<Self> {
        let mut bits = Bits::planned(size.bytes(cell).ok_or(Error::TooLarge { most: MAX_BYTES })?);
        env.check_string(bits.len() as u64)?;
        env::admit(env, Cost::of_block(bits.len() as u64) + more, 0)?;
        bits.allocate().map(|()| Self::of(size, cell, bits))
    }

    /// Takes over stored cells.
    pub fn adopt(size: Size, cell: usize, cells: Box<[u8]>) -> Result<Self> {
        let fits = size.bytes(cell) == Some(cells.len());
        fits.then(|| Self::of(size, cell, Bits::adopt(cells)))
            .ok_or(Error::Damaged("the cells do not fit the width and depth"))
    }

    pub fn duplicate(&self, more: Cost, env: &dyn Env) -> Result<Self> {
        let mut copy = Self::allocate(self.size, self.cell, more, env)?;
        copy.bits.bytes_mut().copy_from_slice(self.bytes());
        Ok(copy)
    }

    pub fn bytes(&self) -> &[u8] {
        self.bits.bytes()
    }

    /// `CELL` must be the grid's own size of a cell.
    #[inline(always)]
    pub fn cells<const CELL: usize>(&self) -> &[[u8; CELL]] {
        self.bits.bytes().as_chunks().0
    }

    #[inline(always)]
    pub fn cells_mut<const CELL: usize>(&mut self) -> &mut [[u8; CELL]] {
        self.bits.bytes_mut().as_chunks_mut().0
    }

    pub fn block(&self) -> Block<'_> {
        self.bits.block()
    }

    pub fn digest(&self, mut digest: impl FnMut(&[u8])) {
        digest([self.size.width, self.size.depth].map(u64::to_le_bytes).as_flattened());
        digest(&xxh3_128(self.bytes()).to_le_bytes());
    }

    pub fn defragment(&mut self, mover: &mut impl Mover) {
        self.bits.defragment(mover);
    }

    #[inline(always)]
    pub fn locator(&self) -> Locator {
        let fetch = (self.bits.len() >= FETCH_FROM).then(|| (self.bytes().as_ptr().addr(), self.cell));
        Locator { size: self.size, inverse: self.inverse, fetch }
    }
}

/// Finds items in a grid without borrowing it.
#[derive(Clone, Copy)]
pub struct Locator {
    size: Size,
    inverse: u64,
    /// The address of the cells and the bytes of each, if they are worth fetching ahead.
    fetch: Option<(usize, usize)>,
}

impl Locator {
    #[inline(always)]
    fn column(self, hash: u32) -> usize {
        if self.size.width > u32::MAX.into() {
            return hash as usize;
        }
        ((u128::from(self.inverse.wrapping_mul(hash.into())) * u128::from(self.size.width)) >> 64) as usize
    }

    /// Fills `out` with the item's cell in each row, and then its fingerprint. What follows that means nothing.
    #[inline(always)]
    fn locate(self, item: &[u8], out: &mut [usize]) {
        let (depth, width, mut fingerprint) = (self.size.depth as usize, self.size.width as usize, 0);
        for (out, first) in out.as_chunks_mut::<LANES>().0.iter_mut().zip((0..).step_by(LANES)) {
            let rows = u32x8::from_array([0, 1, 2, 3, 4, 5, 6, 7]) + u32x8::splat(first as u32);
            let seeds = rows.simd_eq(u32x8::splat(depth as u32)).select(u32x8::splat(FINGERPRINT_SEED), rows);
            let hashes = murmur2(item, seeds);
            for lane in 0..LANES {
                out[lane] = (first + lane) * width + self.column(hashes[lane]);
            }
            fingerprint = hashes[depth % LANES];
        }
        out[depth] = fingerprint as usize;
        if let Some((address, cell)) = self.fetch {
            out[..depth].iter().for_each(|index| cache::prefetch_address(address + index * cell));
        }
    }

    /// Visits the items in order. The cells of several are being fetched while the first is visited.
    #[inline(always)]
    pub fn for_each<'a>(self, items: impl ExactSizeIterator<Item = &'a [u8]>, mut visit: impl FnMut(Spot)) {
        Kernel::best().run(
            #[inline(always)]
            |_| {
                let (depth, mut items) = (self.size.depth as usize, items);
                let stride = (depth + 1).next_multiple_of(LANES);
                let (mut near, mut far, mut held) =
                    ([0; LANES], Vec::new(), ArrayVec::<_, { GROUP_CELLS / LANES }>::new());
                // One item at a time needs the least set-up, and does as well while the cells are in the cache.
                let is_one_by_one = stride == LANES && (items.len() == 1 || self.fetch.is_none());
                if !is_one_by_one {
                    far.resize((GROUP_CELLS / stride).clamp(1, items.len().max(1)) * stride, 0);
                }
                let found = if is_one_by_one { &mut near[..] } else { &mut far[..] };
                while items.len() > 0 {
                    held.clear();
                    for (out, item) in found.chunks_exact_mut(stride).zip(&mut items) {
                        self.locate(item, out);
                        held.push(item);
                    }
                    for (found, item) in found.chunks_exact(stride).zip(&held) {
                        visit(Spot { item, cells: &found[..depth], fingerprint: found[depth] as u32 });
                    }
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_and_fingerprints_are_those_of_plain_murmur2() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..500 {
            let most = 1 << random.u8(..36);
            let size = Size { width: random.u64(1..=most), depth: random.u64(1..200) };
            let locator = Grid::of(size, 4, Bits::adopt(Box::default())).locator();
            let items: Vec<Vec<u8>> =
                (0..random.usize(1..40)).map(|len| (0..len).map(|_| random.u8(..)).collect()).collect();
            let mut seen = Vec::new();
            locator.for_each(items.iter().map(Vec::as_slice), |spot| {
                let cell = |row| {
                    (row * size.width + u64::from(murmur2::murmur2(spot.item, row as u32)) % size.width)
                        as usize
                };
                assert_eq!(
                    (spot.cells, spot.fingerprint),
                    (&(0..size.depth).map(cell).collect::<Vec<_>>()[..], fingerprint(spot.item))
                );
                seen.push(spot.item.to_vec());
            });
            assert_eq!(seen, items);
        }
    }
}
