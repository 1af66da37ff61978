//! Finding a byte in two buckets, a word at a time.

/// Runs `work` with the bucket size, which is a constant in the copies made for sizes up to 4. There a
/// bucket is read with one load, or two for size 3.
#[inline(always)]
pub fn with_size<R>(size: u8, work: impl FnOnce(usize) -> R) -> R {
    match size {
        2 => work(2),
        4 => work(4),
        1 => work(1),
        3 => work(3),
        _ => work(size.into()),
    }
}

/// The offset of the first slot that holds `value`, in the bucket at `first` and then the one at `second`.
#[inline(always)]
pub fn find(bytes: &[u8], size: usize, [first, second]: [usize; 2], value: u8) -> Option<usize> {
    let (one, other) = (&bytes[first..first + size], &bytes[second..second + size]);
    if size > 4 {
        return position(one, value).map(|at| first + at).or_else(|| Some(second + position(other, value)?));
    }
    let at = lowest(word(one) | word(other) << (8 * size), 2 * size, value)?;
    Some(if at < size { first + at } else { second + at - size })
}

/// The slots that are not empty.
pub fn occupied(bytes: &[u8]) -> u64 {
    // Sums that fit in a byte let the compiler add a whole vector of them at once.
    let count = |run: &[u8]| run.iter().fold(0u8, |sum, &slot| sum.wrapping_add(u8::from(slot != 0)));
    bytes.chunks(128).map(|run| u64::from(count(run))).sum()
}

/// Searches a bucket of more than four slots. The last word may overlap the one before it.
#[inline(always)]
fn position(bucket: &[u8], value: u8) -> Option<usize> {
    let len = bucket.len();
    match len {
        ..=8 => {
            let whole = word(&bucket[..4]) | word(&bucket[len - 4..][..4]) << (8 * (len - 4));
            lowest(whole, len, value)
        }
        9..=16 => lowest(word(&bucket[..8]), 8, value)
            .or_else(|| Some(len - 8 + lowest(word(&bucket[len - 8..][..8]), 8, value)?)),
        _ => memchr::memchr(value, bucket),
    }
}

#[inline(always)]
fn word(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}

/// The first of the `len` low bytes of `word` that equals `value`. The subtraction's borrow can mark
/// other bytes too, but only above a true match.
#[inline(always)]
fn lowest(word: u64, len: usize, value: u8) -> Option<usize> {
    let ones = 0x0101_0101_0101_0101_u64 >> (64 - 8 * len);
    let differences = word ^ (ones * u64::from(value));
    let marks = differences.wrapping_sub(ones) & !differences & (ones << 7);
    (marks != 0).then(|| marks.trailing_zeros() as usize / 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bucket_size_finds_the_slot_that_a_plain_scan_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        let values = [0, 1, 2, 0x7f, 0x80, 0x81, 0xff];
        for size in (1..=40).chain([255]) {
            for _ in 0..2000 {
                let len = usize::from(size);
                let bytes: Vec<u8> = (0..3 * len).map(|_| values[random.usize(..values.len())]).collect();
                let starts = [random.usize(..3) * len, random.usize(..3) * len];
                let value = values[random.usize(..values.len())];
                let plain = starts.into_iter().flat_map(|at| at..at + len).find(|&at| bytes[at] == value);
                assert_eq!(with_size(size, |size| find(&bytes, size, starts, value)), plain);
                assert_eq!(occupied(&bytes), bytes.iter().filter(|&&slot| slot != 0).count() as u64);
            }
        }
    }
}
