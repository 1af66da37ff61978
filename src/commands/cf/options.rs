//! The options that describe a new filter, and how they combine with the settings.

use super::settings;
use super::values::{parse_bucket_size, parse_error_rate, parse_expansion, parse_max_iterations};
use crate::base::error::{Error, Result};
use crate::base::parse;
use crate::commands::filter::family::AddOptions;
use crate::commands::syntax::{self, CAPACITY, ERROR_RATE, Keyword};
use crate::host::{Part, PartKind};
use crate::sketch::filter::cf_params::{CfParams, DISTINCT_ERROR};
use crate::sketch::filter::params::{self, Format, MAX_EXPANSION};

const RESERVE_CAPACITY: Error =
    Error::Message("Capacity must be in the range [2 * BUCKETSIZE, 1099511627776]");
const INSERT_CAPACITY: Error =
    Error::Message("Capacity must be in the range [cf-bucket-size * 2, 1099511627776]");

/// A RedisBloom replica takes no sizes in CF.INSERT but the capacity, of which the last one counts.
/// So a primary passes the other sizes of a filter in RedisBloom's format as an earlier capacity, given twice:
/// this bit, then 8 bits of bucket size, 16 of iterations, and 5 for the bit length of the expansion.
const PACKED_SIZES: u64 = 1 << 29;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CfOptions {
    capacity: Option<u64>,
    error: Option<f64>,
    seed: Option<u64>,
    bucket_size: Option<u8>,
    max_iterations: Option<u16>,
    expansion: Option<u16>,
    pub(super) distinct: bool,
    no_create: bool,
    /// The sizes came packed, from a primary.
    redisbloom: bool,
}

fn parse_capacity(text: &[u8], outside: Error) -> Result<u64> {
    params::check_capacity(parse::whole(text).ok_or(Error::InsertCapacity)?).or(Err(outside))
}

const BUCKET_SIZE: Keyword<CfOptions> = Keyword {
    part: Part::new(c"bucket_size", PartKind::Integer).after(c"BUCKETSIZE"),
    set: |options, value| {
        parse_bucket_size(value.ok_or(Error::Arity)?).map(|size| options.bucket_size = Some(size))
    },
};
const MAX_ITERATIONS: Keyword<CfOptions> = Keyword {
    part: Part::new(c"max_iterations", PartKind::Integer).after(c"MAXITERATIONS"),
    set: |options, value| {
        parse_max_iterations(value.ok_or(Error::Arity)?).map(|most| options.max_iterations = Some(most))
    },
};
const EXPANSION: Keyword<CfOptions> = Keyword {
    part: syntax::EXPANSION,
    set: |options, value| {
        parse_expansion(value.ok_or(Error::Arity)?).map(|factor| options.expansion = Some(factor))
    },
};
const ERROR: Keyword<CfOptions> = Keyword {
    part: ERROR_RATE.after(c"ERROR"),
    set: |options, value| parse_error_rate(value.ok_or(Error::Arity)?).map(|rate| options.error = Some(rate)),
};
const SEED: Keyword<CfOptions> = Keyword {
    part: syntax::SEED,
    set: |options, value| params::parse_seed(value.unwrap_or_default()).map(|seed| options.seed = Some(seed)),
};
const DISTINCT: Keyword<CfOptions> = Keyword {
    part: Part::word(c"DISTINCT"),
    set: |options, _| {
        options.distinct = true;
        Ok(())
    },
};

/// The options of CF.RESERVE and CF.PLAN. The first three are RedisBloom's.
pub(super) const RESERVING: [Keyword<CfOptions>; 6] =
    [BUCKET_SIZE, MAX_ITERATIONS, EXPANSION, ERROR, SEED, DISTINCT];

impl AddOptions for CfOptions {
    const KEYWORDS: &'static [Keyword<Self>] = &[
        Keyword {
            part: CAPACITY.after(c"CAPACITY"),
            set: |options, value| options.take_capacity(value.ok_or(Error::Arity)?),
        },
        Keyword {
            part: Part::word(c"NOCREATE"),
            set: |options, _| {
                options.no_create = true;
                Ok(())
            },
        },
        DISTINCT,
        ERROR,
        SEED,
        BUCKET_SIZE,
        MAX_ITERATIONS,
        EXPANSION,
    ];

    /// Reads the options of a replayed CF.INSERT. RedisBloom recognises an option by its first letter.
    fn of_replayed_insert<'a>(words: &mut impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let mut options = Self::default();
        loop {
            match words.next().ok_or(Error::Arity)?.first().map(u8::to_ascii_uppercase) {
                Some(b'I') => return Ok(options),
                Some(b'C') => options.take_capacity(words.next().ok_or(Error::Arity)?)?,
                Some(b'N') => options.no_create = true,
                _ => return Err(Error::UnknownArgument),
            }
        }
    }

    fn no_create(&self) -> bool {
        self.no_create
    }
}

impl CfOptions {
    fn take_capacity(&mut self, text: &[u8]) -> Result<()> {
        let earlier = self.capacity.replace(parse_capacity(text, INSERT_CAPACITY)?);
        if let Some(packed) = earlier.filter(|packed| packed / PACKED_SIZES == 1 && earlier == self.capacity)
        {
            self.bucket_size = Some(((packed >> 21) as u8).max(1));
            self.max_iterations = Some(((packed >> 5) as u16).max(1));
            self.expansion = Some(((1u32 << (packed % 32)) / 2).min(MAX_EXPANSION.into()) as u16);
            self.redisbloom = true;
        }
        Ok(())
    }

    /// The options of CF.INSERT that create just this filter, whatever the server's settings.
    pub fn spell(params: &CfParams) -> String {
        let CfParams { error, capacity, bucket_size, max_iterations, expansion, .. } = *params;
        let Some(seed) = params.seed else {
            let sizes = u64::from(bucket_size) << 21 | u64::from(max_iterations) << 5;
            let packed = PACKED_SIZES | sizes | u64::from(u16::BITS - expansion.leading_zeros());
            return format!("CAPACITY {packed} CAPACITY {packed} CAPACITY {capacity}");
        };
        format!(
            "CAPACITY {capacity} ERROR {error:e} SEED {seed} BUCKETSIZE {bucket_size} \
             MAXITERATIONS {max_iterations} EXPANSION {expansion} {}",
            if params.distinct { "DISTINCT" } else { "" }
        )
    }

    /// Whether a replayed command has every parameter. RedisBloom has no `SEED`.
    pub fn is_spelt_out(&self) -> bool {
        self.redisbloom || self.seed.is_some()
    }

    /// Reads the arguments of CF.RESERVE after its key.
    pub fn of_reserve<'a>(mut words: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let capacity = parse_capacity(words.next().ok_or(Error::Arity)?, RESERVE_CAPACITY)?;
        let mut options = Self { capacity: Some(capacity), ..Self::default() };
        syntax::take_all(&RESERVING, &mut options, words)?;
        options
            .params(CfParams { format: Format::Native, ..settings::defaults() })
            .or(Err(RESERVE_CAPACITY))
            .map(|_| options)
    }

    /// Reads the arguments of CF.RESERVE from its key on, as RedisBloom does: it looks for the first of
    /// each of its options, even in the key, and ignores other words. For an option that ends the command it
    /// takes a value from stale memory, which no replica can know, so that one is left to the settings.
    pub fn of_replayed_reserve(words: &[&[u8]]) -> Result<Self> {
        let capacity = parse_capacity(words.get(1).ok_or(Error::Arity)?, RESERVE_CAPACITY)?;
        let mut options = Self { capacity: Some(capacity), ..Self::default() };
        for keyword in &RESERVING[..3] {
            if let Some([_, value]) = words.windows(2).find(|pair| keyword.part.matches(pair[0])) {
                (keyword.set)(&mut options, Some(value))?;
            }
        }
        Ok(options)
    }

    /// Fills in from `defaults` what the command left out.
    pub fn params(&self, defaults: CfParams) -> Result<CfParams> {
        let bucket_size = self.bucket_size.unwrap_or(defaults.bucket_size);
        let least = 2 * u64::from(bucket_size);
        let format = if self.redisbloom { Format::RedisBloom } else { defaults.format };
        if self.capacity.is_some_and(|capacity| capacity < least) {
            return Err(INSERT_CAPACITY);
        } else if format == Format::RedisBloom && self.error.is_some() {
            return Err(Error::NeedsNative("ERROR"));
        }
        Ok(CfParams {
            format,
            error: self.error.unwrap_or(if self.distinct { DISTINCT_ERROR } else { defaults.error }),
            capacity: self.capacity.unwrap_or(defaults.capacity.max(least)),
            bucket_size,
            max_iterations: self.max_iterations.unwrap_or(defaults.max_iterations),
            expansion: self.expansion.unwrap_or(defaults.expansion),
            seed: self.seed,
            distinct: self.distinct,
        })
    }

    /// The defaults, with a bucket size that the capacity allows.
    pub fn fitting(&self, defaults: CfParams) -> CfParams {
        let most = self.capacity.map_or(u64::MAX, |capacity| (capacity / 2).max(1));
        CfParams { bucket_size: u64::from(defaults.bucket_size).min(most) as u8, ..defaults }
    }

    /// Whether the options only make sense for a native filter.
    pub fn need_native(&self) -> bool {
        self.error.is_some() || self.seed.is_some() || self.distinct
    }
}
