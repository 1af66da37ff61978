//! The items of a call, as arguments or as one string.

use super::split::Bulk;
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::faults::{self, Coming, Faults};
use crate::base::pages::Touch;
use crate::host::{Arg, Server};
use crate::sketch::filter::Filter;
use crate::sketch::filter::batch::{self, Added, Answers};
use crate::sketch::filter::params::Format;

#[derive(Clone, Copy)]
pub enum Items<'a> {
    Args(&'a [Arg]),
    Bulk(Bulk<'a>),
}

impl Items<'_> {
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

    /// Has the pages mapped that the call would otherwise wait for. See [`Server::map_pages`].
    #[inline(always)]
    pub fn map_pages(&self, filter: &impl Filter, touch: Touch, server: Server) -> Result<Option<Faults>> {
        let count = match self {
            Self::Args(args) => args.len(),
            Self::Bulk(bulk) => bulk.places(),
        };
        if count < faults::LEAST_ITEMS {
            return Ok(None);
        }
        let items = || -> faults::Items {
            match *self {
                Self::Args(args) => Box::new(args.iter().map(Arg::bytes)),
                Self::Bulk(bulk) => Box::new(bulk.items()),
            }
        };
        server.map_pages(touch, || filter.foresee(Coming { touch, count, items: &items }, &server))
    }

    /// Passes the items to `apply` in batches, until it refuses one.
    #[inline(always)]
    pub fn write(&self, apply: impl FnMut(&[&[u8]], &mut [bool]) -> Added) -> (Answers, Added) {
        let mut answers = Answers::new();
        let added = match self {
            Self::Args(args) => {
                answers.reserve_exact(args.len());
                batch::write(args.iter().map(Arg::bytes), &mut answers, apply)
            }
            Self::Bulk(bulk) => {
                answers.reserve_exact(bulk.places());
                batch::write(bulk.items(), &mut answers, apply)
            }
        };
        (answers, added)
    }
}
