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
            Isa::Portable => [32, 16, 8, 4, 2, 1].into_iter().fold(0, |position, step| {
                let below = (word & ((1 << (position + step)) - 1)).count_ones();
                if below <= rank { position + step } else { position }
            }),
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
