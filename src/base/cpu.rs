//! Choosing the instruction set for hot loops, while the program runs.
#![allow(unsafe_code)]

/// An instruction set. Holding one proves that this CPU has it.
#[derive(Clone, Copy, Debug)]
pub struct Kernel(Isa);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Isa {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Kernel {
    /// The kernels that this CPU can run, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let vector = {
            let avx2 = is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("lzcnt")
                && is_x86_feature_detected!("popcnt");
            // The CPUs before VBMI2 slow their clock down for 512-bit instructions.
            let avx512 = avx2
                && is_x86_feature_detected!("avx512f")
                && is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512dq")
                && is_x86_feature_detected!("avx512vl")
                && is_x86_feature_detected!("avx512vbmi2");
            avx512.then_some(Isa::Avx512).into_iter().chain(avx2.then_some(Isa::Avx2))
        };
        #[cfg(not(target_arch = "x86_64"))]
        let vector = std::iter::empty();
        vector.chain([Isa::Portable]).map(Self)
    }

    #[inline]
    pub fn best() -> Self {
        static BEST: std::sync::LazyLock<Kernel> =
            std::sync::LazyLock::new(|| Kernel::available().next().unwrap_or(Kernel(Isa::Portable)));
        *BEST
    }

    #[inline(always)]
    pub(crate) fn isa(self) -> Isa {
        self.0
    }

    /// The position of the set bit that has `rank` set bits below it. If there is none, it means nothing.
    #[inline(always)]
    pub fn nth_one(self, word: u64, rank: u32) -> u32 {
        match self.0 {
            Isa::Portable => nth_one_by_bytes(word, rank),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 | Isa::Avx512 => {
                // SAFETY: `available` makes these variants only where the CPU has BMI2.
                unsafe { std::arch::x86_64::_pdep_u64(1 << (rank % 64), word) }.trailing_zeros()
            }
        }
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Isa::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => "avx512",
        }
    }

    /// The one dispatch point: runs `job` compiled for this instruction set. The job and what it
    /// calls should be `#[inline(always)]`; their matches on the kernel then fold away.
    #[inline(always)]
    pub fn run<R>(self, job: impl FnOnce(Self) -> R) -> R {
        match self.0 {
            Isa::Portable => run_portable(job),
            // SAFETY: `available` makes this variant only where the CPU has its features.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => unsafe { run_avx2(job) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => unsafe { run_avx512(job) },
        }
    }
}

/// Finds the right byte from running counts of all eight at once, and then the bit from a table.
#[inline(always)]
fn nth_one_by_bytes(word: u64, rank: u32) -> u32 {
    /// For each byte, the positions of its set bits.
    static POSITIONS: [[u8; 8]; 256] = {
        let (mut table, mut cell) = ([[0; 8]; 256], 0usize);
        while cell < 256 * 8 {
            let (byte, bit) = (cell / 8, cell % 8);
            if byte >> bit & 1 == 1 {
                table[byte][(byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u8;
            }
            cell += 1;
        }
        table
    };
    const EACH_BYTE: u64 = u64::MAX / 255;
    let pairs = word - (word >> 1 & (0x55 * EACH_BYTE));
    let nibbles = (pairs & (0x33 * EACH_BYTE)) + (pairs >> 2 & (0x33 * EACH_BYTE));
    let running = ((nibbles + (nibbles >> 4)) & (0x0f * EACH_BYTE)).wrapping_mul(EACH_BYTE);
    // A byte's top bit is set where its running count is over the rank.
    let over = (running + u64::from(127 - rank % 64) * EACH_BYTE) & (0x80 * EACH_BYTE);
    let start = over.trailing_zeros() & 56;
    let rank_in_byte = rank.wrapping_sub((running << 8 >> start) as u32) % 8;
    start + u32::from(POSITIONS[usize::from((word >> start) as u8)][rank_in_byte as usize])
}

#[inline(never)]
fn run_portable<R>(job: impl FnOnce(Kernel) -> R) -> R {
    job(Kernel(Isa::Portable))
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
fn run_avx2<R>(job: impl FnOnce(Kernel) -> R) -> R {
    job(Kernel(Isa::Avx2))
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi2")]
fn run_avx512<R>(job: impl FnOnce(Kernel) -> R) -> R {
    job(Kernel(Isa::Avx512))
}
