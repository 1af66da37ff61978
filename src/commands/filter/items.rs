//! The items of a call, as arguments or as one string.

use either::Either;

use super::family::FilterFamily;
use super::split::Bulk;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::host::Arg;
use crate::sketch::filter::Filter;
use crate::sketch::filter::batch::{self, AddMode, Answers, Outcome};
use crate::sketch::filter::params::Format;

#[derive(Clone, Copy)]
pub enum Items<'a> {
    Args(&'a [Arg]),
    Bulk(Bulk<'a>),
}

impl<'a> Items<'a> {
    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        match self {
            Self::Args(args) => Either::Left(args.iter().map(Arg::bytes)),
            Self::Bulk(bulk) => Either::Right(bulk.items()),
        }
    }

    /// The least capacity for a filter that is created with these items. RedisBloom's own commands
    /// make in its format just the filter that it would.
    pub fn least_capacity(&self, format: Format) -> u64 {
        match self {
            Self::Args(_) if format == Format::RedisBloom => 0,
            Self::Args(args) => args.len() as u64,
            Self::Bulk(bulk) => bulk.items().count() as u64,
        }
    }

    /// Refuses a client's bulk call that would take too long. The items may make the filter grow.
    #[inline(always)]
    pub fn check_limit(&self, filter: Option<&impl Filter>, env: &impl Env) -> Result<()> {
        match self {
            Self::Bulk(bulk) if !env.is_replay() => bulk.check_limit(filter, bulk.places()),
            _ => Ok(()),
        }
    }

    /// Adds the items until the filter refuses one, and appends an answer for each that it took.
    #[inline(always)]
    pub fn add_to<F: FilterFamily>(
        &self,
        filter: &mut F,
        mode: AddMode,
        answers: &mut Answers,
        env: &dyn Env,
    ) -> Outcome {
        if let Self::Args([item]) = self
            && let Some(outcome) = filter.try_add_single(item.bytes(), mode, env)
        {
            if outcome.done > 0 {
                answers.push(outcome.changed);
            }
            return outcome;
        }
        self.write(answers, |items, answers| filter.add_as(items, answers, mode, env))
    }

    /// Passes the items to `apply` in batches, until it refuses one.
    pub fn write(
        &self,
        answers: &mut Answers,
        apply: impl FnMut(&[&[u8]], &mut [bool]) -> Outcome,
    ) -> Outcome {
        match self {
            Self::Args(args) => {
                answers.reserve_exact(args.len());
                batch::write(args.iter().map(Arg::bytes), answers, apply)
            }
            Self::Bulk(bulk) => {
                answers.reserve_exact(bulk.places());
                batch::write(bulk.items(), answers, apply)
            }
        }
    }
}
