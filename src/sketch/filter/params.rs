//! What a filter is created from, and the limits on it.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU32;

use crate::base::error::{Error, Result};
use crate::base::parse::{self, is};

/// The most items that one layer is sized for: about 1.1 trillion.
pub const MAX_CAPACITY: u64 = 1 << 40;
/// The 128-bit hash itself collides at about `MAX_CAPACITY / 2^128`, or 3e-27.
pub const MIN_ERROR: f64 = 1e-24;
/// A looser rate is accepted and sized as this one, as RedisBloom does.
pub const LOOSEST_ERROR: f64 = 0.25;
pub const MAX_EXPANSION: u16 = 32768;
pub const DEFAULT_EXPANSION: u16 = 2;
/// RedisBloom's own chains end near 1,067 layers, where their rate underflows.
pub const MAX_LAYERS: usize = 2048;

/// The seed of a native filter that each server creates for itself, when it replays a command without one.
pub const REPLAY_SEED: u64 = 0;

/// How a filter's bits are laid out and stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Native,
    RedisBloom,
}

impl Format {
    pub const ALL: [Self; 2] = [Self::Native, Self::RedisBloom];

    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::RedisBloom => "redisbloom",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Params {
    pub format: Format,
    /// The false-positive rate of the whole filter.
    pub error: f64,
    /// The items that the first layer holds, or that one window expects.
    pub capacity: u64,
    /// Each layer's capacity over that of the one before.
    pub expansion: u16,
    pub scaling: bool,
    /// `None` in RedisBloom's format, and for "choose one at random".
    pub seed: Option<u64>,
    /// Seconds for which an item is remembered.
    pub window: Option<NonZeroU32>,
}

impl Params {
    pub const DEFAULT: Self = Self {
        format: Format::Native,
        error: 0.01,
        capacity: 100,
        expansion: DEFAULT_EXPANSION,
        scaling: true,
        seed: None,
        window: None,
    };

    #[inline(always)]
    pub(crate) fn check(&self) -> Result<()> {
        check_error(self.error)?;
        if self.format == Format::Native {
            check_error_floor(self.error)?;
        }
        check_capacity(self.capacity.into())?;
        check_expansion(self.expansion.into())?;
        match (self.format, self.scaling, self.window) {
            (_, true, _) if self.expansion == 0 => Err(Error::BadExpansion),
            (Format::RedisBloom, _, Some(_)) => Err(Error::NeedsNative("WINDOW")),
            (Format::RedisBloom, ..) if self.seed.is_some() => Err(Error::NeedsNative("SEED")),
            (Format::Native, false, Some(_)) => Err(Error::NonScalingWindow),
            _ => Ok(()),
        }
    }

    /// The name of the first parameter that keeps two filters from merging.
    pub(crate) fn difference(&self, other: &Self) -> Option<&'static str> {
        [
            (self.error != other.error, "error rate"),
            (self.capacity != other.capacity, "capacity"),
            (self.scaling != other.scaling, "NONSCALING"),
            (self.expansion != other.expansion, "EXPANSION"),
            (self.window != other.window, "WINDOW"),
            (self.seed != other.seed, "SEED"),
        ]
        .into_iter()
        .find_map(|(differs, name)| differs.then_some(name))
    }
}

pub fn parse_error_rate(text: &[u8]) -> Result<f64> {
    check_error(parse::double(text).ok_or(Error::BadErrorRate)?)
}

pub fn parse_capacity(text: &[u8]) -> Result<u64> {
    check_capacity(parse::whole(text).ok_or(Error::BadCapacity)?)
}

pub fn parse_expansion(text: &[u8]) -> Result<u16> {
    check_expansion(parse::whole(text).ok_or(Error::BadExpansion)?)
}

pub fn parse_seed(text: &[u8]) -> Result<u64> {
    parse::natural(text).ok_or(Error::BadSeed)
}

pub fn parse_time(text: &[u8]) -> Result<u64> {
    parse::natural(text).ok_or(Error::BadTime)
}

pub fn parse_window(text: &[u8]) -> Result<NonZeroU32> {
    parse::whole(text).and_then(|seconds| NonZeroU32::new(seconds.try_into().ok()?)).ok_or(Error::BadWindow)
}

pub fn parse_format(text: &[u8]) -> Result<Format> {
    Format::ALL.into_iter().find(|format| is(text, format.name())).ok_or(Error::BadFormat)
}

/// Any probability. Only a RedisBloom primary may go under [`check_error_floor`].
pub fn check_error(error: f64) -> Result<f64> {
    if error > 0.0 && error < 1.0 { Ok(error) } else { Err(Error::ErrorRateRange) }
}

pub fn check_error_floor(error: f64) -> Result<f64> {
    if error >= MIN_ERROR { Ok(error) } else { Err(Error::ErrorRateTooSmall { least: MIN_ERROR }) }
}

pub fn check_capacity(capacity: i128) -> Result<u64> {
    u64::try_from(capacity)
        .ok()
        .filter(|capacity| (1..=MAX_CAPACITY).contains(capacity))
        .ok_or(Error::CapacityRange { most: MAX_CAPACITY })
}

pub fn check_expansion(expansion: i128) -> Result<u16> {
    u16::try_from(expansion)
        .ok()
        .filter(|&expansion| expansion <= MAX_EXPANSION)
        .ok_or(Error::ExpansionRange { most: MAX_EXPANSION })
}

/// A seed that nobody can guess, below 2^53 so that Lua and JavaScript can pass it on exactly.
pub fn random_seed() -> u64 {
    RandomState::new().hash_one(()) >> 11
}

/// What a filter would take, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Estimate {
    pub capacity: u64,
    pub size: u64,
    /// The size at capacity.
    pub full_size: u64,
    /// What the first growth step would add, if the filter can grow.
    pub next_step: Option<u64>,
}
