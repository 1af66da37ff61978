//! The values that both options and settings take, with RedisBloom's errors.

use std::ops::RangeInclusive;

use crate::base::error::{Error, Result};
use crate::base::parse;
use crate::sketch::filter::params;
use crate::sketch::filter::table::MIN_TABLE_ERROR;

fn parse_in<T: TryFrom<i128>>(
    text: &[u8],
    range: RangeInclusive<i128>,
    bad: &'static str,
    outside: &'static str,
) -> Result<T> {
    let number = parse::whole(text).ok_or(Error::Message(bad))?;
    T::try_from(number).ok().filter(|_| range.contains(&number)).ok_or(Error::Message(outside))
}

pub fn parse_bucket_size(text: &[u8]) -> Result<u8> {
    parse_in(text, 1..=255, "Couldn't parse BUCKETSIZE", "BUCKETSIZE: value must be in the range [1, 255]")
}

pub fn parse_max_iterations(text: &[u8]) -> Result<u16> {
    parse_in(
        text,
        1..=65535,
        "Couldn't parse MAXITERATIONS",
        "MAXITERATIONS: value must be in the range [1, 65535]",
    )
}

pub fn parse_expansion(text: &[u8]) -> Result<u16> {
    parse_in(text, 0..=32768, "Couldn't parse EXPANSION", "EXPANSION: value must be in the range [0, 32768]")
}

pub fn parse_error_rate(text: &[u8]) -> Result<f64> {
    let rate = params::parse_error_rate(text)?;
    if rate >= MIN_TABLE_ERROR { Ok(rate) } else { Err(Error::ErrorRateTooSmall { least: MIN_TABLE_ERROR }) }
}
