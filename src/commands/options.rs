//! The commands' options, and how they combine with the settings.

use std::fmt::Write;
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
    /// The primary's time. A client's is not believed.
    pub time: Option<u64>,
    /// A primary has spelt out every parameter of a filter in RedisBloom's format. It says so by
    /// giving the capacity twice, because a RedisBloom replica would refuse a word of our own.
    redisbloom: bool,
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
            if is(word, "ITEMS") {
                return Ok(options);
            }
            options.take_adding(word, words)?;
        }
    }

    /// Takes an option of BF.INSERT or BF.BULKADD, with its value.
    fn take_adding<'a>(&mut self, word: &[u8], words: &mut impl Iterator<Item = &'a [u8]>) -> Result<()> {
        let mut value = || words.next().ok_or(Error::Arity);
        if is(word, "NOCREATE") {
            self.no_create = true;
        } else if is(word, "ERROR") {
            self.error = Some(parse::error_rate(value()?).or(Err(Error::InsertErrorRate))?);
        } else if is(word, "CAPACITY") {
            let capacity = Some(parse::capacity(value()?).or(Err(Error::InsertCapacity))?);
            self.redisbloom = self.capacity == capacity && self.error.is_some() && self.expansion.is_some();
            self.capacity = capacity;
        } else if is(word, "EXPANSION") {
            self.expansion = Some(parse::expansion(value()?).or(Err(Error::InsertExpansion))?);
        } else if is(word, "TIME") {
            self.time = Some(parse::time(value()?)?);
        } else {
            self.take_shared(word, words)?;
        }
        Ok(())
    }

    /// The options of BF.INSERT that create just this filter, whatever the server's settings.
    pub fn spell(params: &Params) -> String {
        let Params { error, capacity, expansion, .. } = params;
        let mut words = format!("CAPACITY {capacity} ERROR {error:e} EXPANSION {expansion}");
        let _ = match (params.seed, params.window) {
            (Some(seed), Some(seconds)) => write!(words, " SEED {seed} WINDOW {seconds}"),
            (Some(seed), None) => write!(words, " SEED {seed}"),
            (None, _) => write!(words, " CAPACITY {capacity}"),
        };
        if params.scaling { words } else { words + " NONSCALING" }
    }

    /// Whether a replayed BF.INSERT or BF.BULKADD is from [`Self::spell`]. RedisBloom has no `SEED`.
    pub fn is_spelt_out(&self) -> bool {
        self.redisbloom || self.seed.is_some()
    }

    /// The parameters that [`Self::spell`] was given.
    pub fn spelt_params(&self) -> Params {
        self.params(Params::DEFAULT)
    }

    /// RedisBloom ignores or guesses at options that we refuse, and replicates them as they were
    /// typed. Without them the filter can grow, so it takes every item that RedisBloom's took.
    pub fn of_replayed_reserve<'a>(words: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        Self::of_reserve(words.take(2))
    }

    /// As [`Self::of_replayed_reserve`]. RedisBloom goes by a word's first letter, and has no option
    /// that starts like `SEED`, `TIME` or `WINDOW`: a command with one of those is ours, and damaged.
    pub fn of_replayed_insert<'a>(words: &mut impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let mut initials = words.filter_map(|word| word.first().map(u8::to_ascii_uppercase));
        match initials.find(|initial| b"ISTW".contains(initial)) {
            Some(b'I') => Ok(Self::default()),
            Some(_) => Err(Error::UnknownArgument),
            None => Err(Error::Arity),
        }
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
            format: if self.redisbloom { Format::RedisBloom } else { defaults.format },
            error: self.error.unwrap_or(defaults.error),
            capacity: self.capacity.unwrap_or(defaults.capacity),
            expansion,
            scaling: expansion > 0 && !self.non_scaling,
            seed: self.seed,
            window: self.window,
        }
    }

    /// Without what RedisBloom ignored in a BF.RESERVE that it passed on.
    pub fn as_redisbloom_read_them(&self) -> Self {
        Self { bare_expansion: None, seed: None, window: None, ..*self }
    }

    /// Like [`Self::params`], for a creation that RedisBloom or a script wrote to a replica or an
    /// AOF. It must not fail, and must take every item that the first filter took.
    pub fn replayed_params(&self, defaults: Params) -> Params {
        let mut params = self.params(defaults);
        if self.seed.is_some() || self.window.is_some() {
            params.format = Format::Native;
        }
        if params.format == Format::Native {
            // Every replica, and every replay of the file, has to arrive at the same bits.
            // A default of 1 that was not RedisBloom's could run out of layers.
            let expansion = self.expansion.unwrap_or(params.expansion.max(DEFAULT_EXPANSION));
            let seed = params.seed.or(Some(0));
            return Params { error: params.error.max(MIN_ERROR), seed, expansion, ..params };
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

/// `[COUNT] (LINES | WIDTH n)` and the options of BF.INSERT, in any order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BulkOptions {
    pub adding: Options,
    pub count: bool,
    pub split: Split,
}

impl BulkOptions {
    pub fn parse<'a>(mut words: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let (mut adding, mut count, mut split) = (Options::default(), false, None);
        while let Some(word) = words.next() {
            if is(word, "COUNT") {
                count = true;
            } else if !is(word, "LINES") && !is(word, "WIDTH") {
                adding.take_adding(word, &mut words)?;
            } else if split.is_some() {
                return Err(Error::NoSplit);
            } else if is(word, "LINES") {
                split = Some(Split::Lines);
            } else {
                split = Some(Split::Width(words.next().and_then(parse::number).ok_or(Error::BadWidth)?));
            }
        }
        Ok(Self { adding, count, split: split.ok_or(Error::NoSplit)? })
    }
}
