//! The commands' options, and how they combine with the settings.

use std::num::NonZeroU32;

use super::split::Split;
use crate::error::{Error, Result};
use crate::filter::params::{DEFAULT_EXPANSION, MIN_ERROR};
use crate::filter::{Format, Params};
use crate::parse::{self, is};

/// What a command says about the filter that it may create.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Options {
    error: Option<f64>,
    capacity: Option<u64>,
    expansion: Option<u16>,
    /// NRedisStack sends the expansion without its keyword, even together with NONSCALING.
    bare_expansion: Option<u16>,
    non_scaling: bool,
    seed: Option<u64>,
    window: Option<NonZeroU32>,
    pub no_create: bool,
}

impl Options {
    /// `error capacity [EXPANSION n] [NONSCALING] [SEED n] [WINDOW seconds]`
    pub fn of_reserve<'a>(words: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let mut words = words.peekable();
        let (error, capacity) = words.next().zip(words.next()).ok_or(Error::Arity)?;
        let (error, capacity) = (Some(parse::error_rate(error)?), Some(parse::capacity(capacity)?));
        let bare_expansion =
            words.next_if(|word| parse::whole(word).is_some()).map(parse::expansion).transpose()?;
        let mut options = Self { error, capacity, bare_expansion, ..Self::default() };
        while let Some(word) = words.next() {
            if is(word, "EXPANSION") {
                options.expansion = Some(parse::expansion(words.next().ok_or(Error::NoExpansion)?)?);
            } else {
                options.take_shared(word, &mut words)?;
            }
        }
        if options.non_scaling && options.expansion.is_some_and(|expansion| expansion > 0) {
            return Err(Error::NonScalingExpansion);
        }
        Ok(options)
    }

    /// Reads BF.INSERT's options, up to and including `ITEMS`.
    pub fn of_insert<'a>(words: &mut impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let mut options = Self::default();
        loop {
            let word = words.next().ok_or(Error::Arity)?;
            let mut value = || words.next().ok_or(Error::Arity);
            if is(word, "ITEMS") {
                return Ok(options);
            } else if is(word, "NOCREATE") {
                options.no_create = true;
            } else if is(word, "ERROR") {
                options.error = Some(parse::error_rate(value()?).or(Err(Error::InsertErrorRate))?);
            } else if is(word, "CAPACITY") {
                options.capacity = Some(parse::capacity(value()?).or(Err(Error::InsertCapacity))?);
            } else if is(word, "EXPANSION") {
                options.expansion = Some(parse::expansion(value()?).or(Err(Error::InsertExpansion))?);
            } else {
                options.take_shared(word, words)?;
            }
        }
    }

    /// RedisBloom ignores or guesses at options that we refuse, and replicates them as they were
    /// typed. Without them the filter can grow, so it takes every item that RedisBloom's took.
    pub fn of_replayed_reserve<'a>(words: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        Self::of_reserve(words.take(2))
    }

    /// As [`Self::of_replayed_reserve`]. To RedisBloom any word that starts with an I is `ITEMS`.
    pub fn of_replayed_insert<'a>(words: &mut impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        words.find(|word| matches!(word, [b'i' | b'I', ..])).map(|_| Self::default()).ok_or(Error::Arity)
    }

    fn take_shared<'a>(&mut self, word: &[u8], words: &mut impl Iterator<Item = &'a [u8]>) -> Result<()> {
        if is(word, "NONSCALING") {
            self.non_scaling = true;
        } else if is(word, "SEED") {
            self.seed = Some(parse::seed(words.next().ok_or(Error::BadSeed)?)?);
        } else if is(word, "WINDOW") {
            self.window = Some(parse::window(words.next().ok_or(Error::BadWindow)?)?);
        } else {
            return Err(Error::UnknownArgument);
        }
        Ok(())
    }

    /// Fills in from `defaults` what the command left out.
    pub fn params(&self, defaults: Params) -> Params {
        // A window has to grow, so a default of "no expansion" does not apply to it.
        let fallback =
            if self.window.is_some() && !defaults.scaling { DEFAULT_EXPANSION } else { defaults.expansion };
        let expansion = self.expansion.or(self.bare_expansion).unwrap_or(fallback);
        Params {
            format: defaults.format,
            error: self.error.unwrap_or(defaults.error),
            capacity: self.capacity.unwrap_or(defaults.capacity),
            expansion,
            scaling: expansion > 0 && !self.non_scaling,
            seed: self.seed,
            window: self.window,
        }
    }

    /// Like [`Self::params`], for a creation that RedisBloom wrote to a replica or an AOF: our own
    /// arrive as headers. It must not fail, and must take every item that RedisBloom's filter took.
    pub fn replayed_params(&self, defaults: Params) -> Params {
        // RedisBloom ignored these three.
        let params = Self { bare_expansion: None, seed: None, window: None, ..*self }.params(defaults);
        if params.format == Format::Native {
            // Every replica, and every replay of the file, has to arrive at the same bits.
            // A default of 1 that was not RedisBloom's could run out of layers.
            let expansion = self.expansion.unwrap_or(params.expansion.max(DEFAULT_EXPANSION));
            return Params { error: params.error.max(MIN_ERROR), seed: Some(0), expansion, ..params };
        }
        // This filter will fill when RedisBloom's did only if our defaults had no part in it.
        let explicit =
            self.error.is_some() && self.capacity.is_some() && (self.non_scaling || self.expansion.is_some());
        if explicit || params.scaling {
            params
        } else {
            Params { scaling: true, expansion: DEFAULT_EXPANSION, ..params }
        }
    }
}

/// `[NOCREATE] [COUNT] (LINES | WIDTH n)`, in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BulkOptions {
    pub no_create: bool,
    pub count: bool,
    pub split: Split,
}

impl BulkOptions {
    pub fn parse<'a>(mut words: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let (mut no_create, mut count, mut split) = (false, false, None);
        while let Some(word) = words.next() {
            if is(word, "NOCREATE") {
                no_create = true;
            } else if is(word, "COUNT") {
                count = true;
            } else if !is(word, "LINES") && !is(word, "WIDTH") {
                return Err(Error::UnknownArgument);
            } else if split.is_some() {
                return Err(Error::NoSplit);
            } else if is(word, "LINES") {
                split = Some(Split::Lines);
            } else {
                split = Some(Split::Width(words.next().and_then(parse::number).ok_or(Error::BadWidth)?));
            }
        }
        Ok(Self { no_create, count, split: split.ok_or(Error::NoSplit)? })
    }
}
