//! What allocations cost.

/// The maximum size of a stored value. Its byte offsets must fit in the low 44 bits of a dump cursor.
pub const MAX_BYTES: u64 = (1 << 44) - 2;

/// The size of one or more allocations, as requested and as the allocator rounds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub bytes: u64,
    /// What counts against `maxmemory`: jemalloc rounds each block up to one of four sizes for
    /// every doubling.
    pub charged: u64,
}

impl Cost {
    /// Many blocks, which fill their size classes.
    pub fn of_bytes(bytes: u64) -> Self {
        Self { bytes, charged: bytes }
    }

    pub fn of_block(bytes: u64) -> Self {
        Self { bytes, charged: size_class(bytes as usize) as u64 }
    }
}

impl std::ops::Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, charged: self.charged + other.charged }
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, cost| sum + cost)
    }
}

/// The bytes that jemalloc gives for a request: one of four sizes for every doubling.
#[inline(always)]
pub fn size_class(bytes: usize) -> usize {
    let step = (bytes.next_power_of_two() / 8).max(8);
    (bytes + step - 1) & !(step - 1)
}
