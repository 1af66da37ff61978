//! A cell of the grid: the fingerprint of the item that holds it, and that item's count.

pub const CELL_BYTES: usize = 8;

#[derive(Clone, Copy)]
pub struct Cell {
    pub fingerprint: u32,
    pub count: u32,
}

impl Cell {
    #[inline(always)]
    pub fn of(bytes: [u8; CELL_BYTES]) -> Self {
        let word = u64::from_le_bytes(bytes);
        Self { fingerprint: word as u32, count: (word >> 32) as u32 }
    }

    #[inline(always)]
    pub fn bytes(self) -> [u8; CELL_BYTES] {
        (u64::from(self.count) << 32 | u64::from(self.fingerprint)).to_le_bytes()
    }

    /// The count if the cell is the item's, or else 0.
    #[inline(always)]
    pub fn count_of(self, fingerprint: u32) -> u32 {
        std::hint::select_unpredictable(self.fingerprint == fingerprint, self.count, 0)
    }
}
