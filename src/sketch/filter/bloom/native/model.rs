//! The error model of a native layer, and the sizes that follow from it.
//!
//! Let a line hold a Poisson number of probes with mean `load`, each setting one bit in `k` of its
//! eight words. One such probe misses `s` given bits in different words with probability `m(s)`,
//! so all miss them with probability `exp(-load * (1 - m(s)))`. By inclusion and exclusion, an
//! absent item's probe finds its `k` bits set with probability
//!
//! ```text
//! pass(load) = sum over s in 0..=k of (-1)^s * C(k, s) * exp(-load * (1 - m(s)))
//! ```
//!
//! and a layer of `probes` probes has the rate `pass(load)^probes`.
//!
//! Replicas repeat this arithmetic when they grow, so it uses `libm`, which gives the same result
//! on every CPU and C library.

use std::cell::Cell;

use super::blocked::{Blocked, PAGE_LINES, PAIRED_FROM};

/// A layer's true rate varies with where its items land. It is sized for this many standard deviations of that.
const DEVIATIONS: f64 = 3.0;

/// The best layout for a rate, and the mean load of a line at which it reaches that rate.
#[derive(Clone, Copy)]
struct Design {
    layout: Blocked,
    load: f64,
}

/// The layout and number of lines that hold `capacity` items at `rate`.
pub fn size(capacity: u64, rate: f64) -> (Blocked, u64) {
    let Design { layout, load } = remembered_design(rate);
    let mean = offered(layout, capacity, rate) * f64::from(layout.probes) / load;
    // A layer's rate varies with where its items hash to. In simulation, `deviation * sqrt(lines)` extra
    // lines are enough to offset one standard deviation.
    let deviation = (0.011 * f64::from(layout.words)).max(0.04);
    let lines = mean + DEVIATIONS * deviation * mean.sqrt();
    if lines < (PAIRED_FROM - 1) as f64 {
        return (layout, lines as u64 + 1);
    }
    // Paired probes fall in the same page, so their loads are correlated. Offsetting that takes up to
    // 0.3% more lines.
    let lines = if layout.probes > 1 { lines * 1.003 } else { lines };
    (layout, (lines as u64 + 1).next_multiple_of(PAGE_LINES))
}

/// The expected rate of a layer that has counted `items`.
pub fn rate(layout: Blocked, lines: u64, items: u64) -> f64 {
    let at = |items: f64| {
        let load = items * f64::from(layout.probes) / lines as f64;
        libm::pow(pass(layout.words, load).max(0.0), layout.probes.into())
    };
    at(offered(layout, items, at(items as f64)))
}

/// The number of distinct items that leave `ones` bits set, and [`DEVIATIONS`] standard deviations of
/// that estimate.
pub fn estimate_items(layout: Blocked, lines: u64, ones: u64) -> (f64, f64) {
    let bits = (lines * 512) as f64;
    let per_item = f64::from(layout.probes) * f64::from(layout.words);
    let fill = -libm::log1p(-(ones as f64).min(bits - 0.5) / bits);
    // The variance of a classic filter's count of ones, doubled for the uneven loads of lines.
    let variance = 2.0 * bits * (libm::expm1(fill) - fill).max(0.0);
    (fill * bits / per_item, DEVIATIONS * libm::sqrt(variance) / per_item)
}

/// Estimates how many distinct items were added to a layer whose count is `items`. The count is a little
/// low, because a false positive is not counted. While the layer filled, its mean false positive rate
/// was below `rate / (1 + bits_per_item / 2)`, where `bits_per_item` is the number of bits that an item
/// sets.
pub fn offered(layout: Blocked, items: u64, rate: f64) -> f64 {
    items as f64 / (1.0 - rate / (1.0 + f64::from(layout.probes) * f64::from(layout.words) / 2.0))
}

/// Caches [`design`], which takes microseconds, because users create millions of filters with only a few
/// rates.
fn remembered_design(rate: f64) -> Design {
    thread_local! {
        static SOLVED: [Cell<Option<(f64, Design)>>; 256] = const { [const { Cell::new(None) }; 256] };
    }
    SOLVED.with(|solved| {
        let slot = &solved[usize::from(xxhash_rust::xxh3::xxh3_64(&rate.to_le_bytes()) as u8)];
        let known = slot.get().filter(|&(known, _)| known == rate);
        let design = known.map_or_else(|| design(rate), |(_, design)| design);
        slot.set(Some((rate, design)));
        design
    })
}

fn design(rate: f64) -> Design {
    let bits = -libm::log2(rate);
    // Each further probe is a further cache line, and each bit asked of one line costs memory.
    // These steps keep a layer within about 5% of a classic filter's size.
    let probes = match bits {
        ..=7.5 => 1.0,
        ..=16.0 => 2.0,
        _ => libm::ceil(bits / 7.0),
    };
    let with = |words: f64| {
        let layout = Blocked { probes: probes as u8, words: words.clamp(1.0, 8.0) as u8 };
        Design { layout, load: greatest_load(layout.words, libm::pow(rate, 1.0 / probes)) }
    };
    let fewer = with(libm::floor(bits / probes));
    let more = with(libm::ceil(bits / probes));
    if more.load > fewer.load { more } else { fewer }
}

/// The load at which a probe passes with probability `target`, rounded down.
fn greatest_load(words: u8, target: f64) -> f64 {
    let (mut low, mut high) = (0.0, 256.0);
    for _ in 0..22 {
        let middle = (low + high) / 2.0;
        if pass(words, middle) <= target { low = middle } else { high = middle }
    }
    low
}

fn pass(words: u8, load: f64) -> f64 {
    let k = usize::from(words);
    // The signed binomials sum to zero, so `expm1` may stand for `exp`; it loses fewer digits.
    let term = |s: usize| choose(k, s) * libm::expm1(-load * HIT[k][s]);
    (1..=k).map(|s| if s % 2 == 0 { term(s) } else { -term(s) }).sum()
}

/// `HIT[k][s]` is `1 - m(s)`. A probe shares `j` of the `s` words with hypergeometric probability.
static HIT: [[f64; 9]; 9] = {
    let mut table = [[1.0; 9]; 9];
    let mut cell = 0;
    while cell < 81 {
        let (k, s) = (cell / 9, cell % 9);
        let (mut j, mut misses) = (0, 1.0);
        while j <= s && j <= k {
            table[k][s] -= choose(s, j) * choose(8 - s, k - j) / choose(8, k) * misses;
            misses *= 63.0 / 64.0;
            j += 1;
        }
        cell += 1;
    }
    table
};

const fn choose(n: usize, k: usize) -> f64 {
    let (mut ways, mut taken) = (1, 0);
    while taken < k {
        ways = ways * n.saturating_sub(taken) / (taken + 1);
        taken += 1;
    }
    ways as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eight_words_a_probe_match_the_direct_poisson_sum() {
        let load = 40.0;
        let (mut weight, mut expected) = (f64::exp(-load), 0.0);
        for n in 1..200 {
            weight *= load / f64::from(n);
            expected += weight * (1.0 - (63.0f64 / 64.0).powi(n)).powi(8);
        }
        assert!((pass(8, load) / expected - 1.0).abs() < 1e-9);
    }

    #[test]
    fn a_sized_layer_meets_its_rate_within_six_percent_of_a_classic_filter() {
        for step in 0..300 {
            let wanted = 0.02 * 0.8f64.powi(step);
            let (layout, lines) = size(1_000_000, wanted);
            assert!(rate(layout, lines, 1_000_000) <= wanted, "{wanted}");
            let classic = -1e6 * wanted.ln() / std::f64::consts::LN_2.powi(2);
            assert!((lines * 512) as f64 <= 1.065 * classic, "{wanted}");
        }
    }
}
