//! The options that describe a new filter, and how they combine with the settings.

use std::fmt::Write;
use std::num::NonZeroU32;

use crate::base::error::{Error, Result};
use crate::base::parse;
use crate::commands::filter::family::AddOptions;
use crate::commands::syntax::{self, CAPACITY, ERROR_RATE, Keyword};
use crate::host::{Part, PartKind};
use crate::sketch::filter::params::{self, DEFAULT_EXPANSION, Format, MIN_ERROR, Params};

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
    no_renew: bool,
    /// The time at which the primary ran the command. A time that a client sends is not trusted.
    pub time: Option<u64>,
    renewal_time: Option<u64>,
    /// A primary has spelt out every parameter of a filter in RedisBloom's format. It says so by
    /// giving the capacity twice, because a RedisBloom replica would refuse a word of our own.
    redisbloom: bool,
}

pub(super) const TIME: Part = Part::new(c"unix-time-milliseconds", PartKind::Integer);

const NONSCALING: Keyword<Options> = Keyword {
    part: Part::word(c"NONSCALING"),
    set: |options, _| {
        options.non_scaling = true;
        Ok(())
    },
};
const SEED: Keyword<Options> = Keyword {
    part: syntax::SEED,
    set: |options, value| params::parse_seed(value.unwrap_or_default()).map(|seed| options.seed = Some(seed)),
};
const WINDOW: Keyword<Options> = Keyword {
    part: Part::new(c"seconds", PartKind::Integer).after(c"WINDOW"),
    set: |options, value| {
        params::parse_window(value.unwrap_or_default()).map(|seconds| options.window = Some(seconds))
    },
};

/// The options of BF.RESERVE and BF.PLAN.
pub(super) const RESERVING: [Keyword<Options>; 4] = [
    Keyword {
        part: syntax::EXPANSION,
        set: |options, value| {
            options.expansion = Some(params::parse_expansion(value.ok_or(Error::NoExpansion)?)?);
            Ok(())
        },
    },
    NONSCALING,
    SEED,
    WINDOW,
];

/// The options of BF.INSERT and BF.BULKADD. RedisBloom has other error texts for these.
pub(super) const ADDING: [Keyword<Options>; 8] = [
    Keyword {
        part: CAPACITY.after(c"CAPACITY"),
        set: |options, value| {
            let capacity =
                Some(params::parse_capacity(value.ok_or(Error::Arity)?).or(Err(Error::InsertCapacity))?);
            options.redisbloom =
                options.capacity == capacity && options.error.is_some() && options.expansion.is_some();
            options.capacity = capacity;
            Ok(())
        },
    },
    Keyword {
        part: ERROR_RATE.after(c"ERROR"),
        set: |options, value| {
            options.error =
                Some(params::parse_error_rate(value.ok_or(Error::Arity)?).or(Err(Error::InsertErrorRate))?);
            Ok(())
        },
    },
    Keyword {
        part: syntax::EXPANSION,
        set: |options, value| {
            options.expansion =
                Some(params::parse_expansion(value.ok_or(Error::Arity)?).or(Err(Error::InsertExpansion))?);
            Ok(())
        },
    },
    Keyword {
        part: Part::word(c"NOCREATE"),
        set: |options, _| {
            options.no_create = true;
            Ok(())
        },
    },
    Keyword {
        part: Part::word(c"NORENEW"),
        set: |options, _| {
            options.no_renew = true;
            Ok(())
        },
    },
    NONSCALING,
    SEED,
    WINDOW,
];

/// What only a primary adds to [`ADDING`], so COMMAND DOCS leaves it out.
const REPLICATING: [Keyword<Options>; 2] = [
    Keyword {
        part: TIME.after(c"RENEW"),
        set: |options, value| {
            params::parse_time(value.ok_or(Error::Arity)?).map(|time| options.renewal_time = Some(time))
        },
    },
    Keyword {
        part: TIME.after(c"TIME"),
        set: |options, value| {
            params::parse_time(value.ok_or(Error::Arity)?).map(|time| options.time = Some(time))
        },
    },
];

impl AddOptions for Options {
    const KEYWORDS: &'static [Keyword<Self>] = &ADDING;

    fn take<'a>(&mut self, word: &[u8], words: &mut impl Iterator<Item = &'a [u8]>) -> Result<()> {
        let known =
            syntax::take(&ADDING, self, word, words)? || syntax::take(&REPLICATING, self, word, words)?;
        known.then_some(()).ok_or(Error::UnknownArgument)
    }

    /// RedisBloom goes by a word's first letters, and has no option that starts like `RENEW`, `SEED`, `TIME` or
    /// `WINDOW`: a command with one of those is ours, and damaged. Its early releases took values that we do
    /// not, and those are left to the settings.
    fn of_replayed_insert<'a>(words: &mut impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let mut options = Self::default();
        loop {
            let word = words.next().ok_or(Error::Arity)?;
            let mut value = || words.next().ok_or(Error::Arity);
            match &word[..word.len().min(3)].to_ascii_uppercase()[..] {
                [b'I', ..] => return Ok(options),
                [b'C', ..] => options.capacity = params::parse_capacity(value()?).ok(),
                [b'E', b'R', ..] => options.error = params::parse_error_rate(value()?).ok(),
                [b'E', ..] => options.expansion = params::parse_expansion(value()?).ok(),
                [b'N', _, b'C'] => options.no_create = true,
                [b'N', ..] => options.non_scaling = true,
                [b'R' | b'S' | b'T' | b'W', ..] => return Err(Error::UnknownArgument),
                _ => {}
            }
        }
    }

    fn no_create(&self) -> bool {
        self.no_create
    }

    fn no_renew(&self) -> bool {
        self.no_renew
    }

    fn time(&self) -> Option<u64> {
        self.time
    }

    fn renewal_time(&self) -> Option<u64> {
        self.renewal_time
    }
}

impl Options {
    /// Reads the arguments of BF.RESERVE after its key.
    #[inline(always)]
    pub fn of_reserve<'a>(words: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let mut words = words.peekable();
        let (error, capacity) = words.next().zip(words.next()).ok_or(Error::Arity)?;
        let (error, capacity) =
            (Some(params::parse_error_rate(error)?), Some(params::parse_capacity(capacity)?));
        let bare_expansion =
            words.next_if(|word| parse::whole(word).is_some()).map(params::parse_expansion).transpose()?;
        let mut options = Self { error, capacity, bare_expansion, ..Self::default() };
        syntax::take_all(&RESERVING, &mut options, words)?;
        if options.non_scaling && options.expansion.is_some_and(|expansion| expansion > 0) {
            return Err(Error::NonScalingExpansion);
        }
        Ok(options)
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

    /// Reads the arguments of BF.RESERVE after its key as RedisBloom does: it looks for the first of each of its
    /// options, and ignores other words.
    pub fn of_replayed_reserve<'a>(words: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let words: Vec<_> = words.collect();
        let expansion = words.windows(2).find(|pair| syntax::EXPANSION.matches(pair[0]));
        Ok(Self {
            expansion: expansion.and_then(|pair| params::parse_expansion(pair[1]).ok()),
            non_scaling: words.iter().any(|word| NONSCALING.part.matches(word)),
            ..Self::of_reserve(words.iter().copied().take(2))?
        })
    }

    /// Fills in from `defaults` what the command left out.
    #[inline(always)]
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
            let seed = params.seed.or(Some(params::REPLAY_SEED));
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
