//! Values as users type them, in commands and in settings.

use std::num::NonZeroU32;
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::filter::{Format, params};

pub fn is(word: &[u8], keyword: &str) -> bool {
    word.eq_ignore_ascii_case(keyword.as_bytes())
}

pub fn number<T: FromStr>(text: &[u8]) -> Option<T> {
    // No number is this long, and a long argument should be refused without being read.
    if text.len() > 512 { None } else { str::from_utf8(text).ok()?.parse().ok() }
}

/// A number that also fits the signed integers of a reply.
fn natural(text: &[u8]) -> Option<u64> {
    number::<i64>(text)?.try_into().ok()
}

/// Also takes `1e6` and `1000000.0`, which is how some clients send a whole number.
pub fn whole(text: &[u8]) -> Option<i128> {
    number(text)
        .or_else(|| number::<f64>(text).filter(|value| value.fract() == 0.0).map(|value| value as i128))
}

pub fn error_rate(text: &[u8]) -> Result<f64> {
    params::check_error(number(text).filter(|rate: &f64| !rate.is_nan()).ok_or(Error::BadErrorRate)?)
}

pub fn capacity(text: &[u8]) -> Result<u64> {
    params::check_capacity(whole(text).ok_or(Error::BadCapacity)?)
}

pub fn expansion(text: &[u8]) -> Result<u16> {
    params::check_expansion(whole(text).ok_or(Error::BadExpansion)?)
}

pub fn seed(text: &[u8]) -> Result<u64> {
    natural(text).ok_or(Error::BadSeed)
}

pub fn time(text: &[u8]) -> Result<u64> {
    natural(text).ok_or(Error::BadTime)
}

pub fn window(text: &[u8]) -> Result<NonZeroU32> {
    whole(text).and_then(|seconds| NonZeroU32::new(seconds.try_into().ok()?)).ok_or(Error::BadWindow)
}

pub fn format(text: &[u8]) -> Result<Format> {
    Format::ALL.into_iter().find(|format| is(text, format.name())).ok_or(Error::BadFormat)
}

pub fn switch(text: &[u8]) -> Result<bool> {
    if is(text, "yes") || is(text, "no") { Ok(is(text, "yes")) } else { Err(Error::BadSwitch) }
}
