use bloomline::base::cpu::Kernel;

#[test]
fn every_kernel_finds_each_set_bit_by_its_rank() {
    let mut random = fastrand::Rng::with_seed(28);
    let mixed = (0..3000).map(|round| (0..=round % 4).fold(u64::MAX, |word, _| word & random.u64(..)));
    for word in mixed.flat_map(|word| [word, !word]).chain([1, 1 << 63, u64::MAX]) {
        for (rank, position) in (0..64).filter(|position| word >> position & 1 == 1).enumerate() {
            for kernel in Kernel::available() {
                assert_eq!(kernel.nth_one(word, rank as u32), position, "{word:x}, {}", kernel.name());
            }
        }
    }
}
