//! Values as users type them, in commands and in settings.

use std::str::FromStr;

use hexponent::FloatLiteral;

use super::error::{Error, Result};

pub fn is(word: &[u8], keyword: &str) -> bool {
    word.eq_ignore_ascii_case(keyword.as_bytes())
}

pub fn number<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(short(text)?).ok()?.parse().ok()
}

/// A floating-point number, which may be infinite but is not NaN. RedisBloom also takes, and so replicates,
/// the hexadecimal form `0x1p3`, and any number of digits.
#[inline]
pub fn double(text: &[u8]) -> Option<f64> {
    let hexadecimal =
        || str::from_utf8(text).ok()?.parse::<FloatLiteral>().ok().map(|it| it.convert::<f64>().inner());
    fast_float2::parse(text).ok().or_else(hexadecimal).filter(|value: &f64| !value.is_nan())
}

/// No whole number is long, and a long argument should be refused without being read.
fn short(text: &[u8]) -> Option<&[u8]> {
    (text.len() <= 5120).then_some(text)
}

/// A number that also fits the signed integers of a reply.
pub fn natural(text: &[u8]) -> Option<u64> {
    number::<i64>(text)?.try_into().ok()
}

/// Also takes `1e6` and `1000000.0`, which is how some clients send a whole number.
pub fn whole(text: &[u8]) -> Option<i128> {
    number::<i64>(text)
        .map(i128::from)
        .or_else(|| double(text).filter(|value| value.fract() == 0.0).map(|value| value as i128))
}

pub fn switch(text: &[u8]) -> Result<bool> {
    if is(text, "yes") || is(text, "no") { Ok(is(text, "yes")) } else { Err(Error::BadSwitch) }
}
