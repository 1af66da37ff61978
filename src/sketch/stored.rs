//! What a data structure must provide to be the value of a key.

use std::ffi::CStr;

use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::memory::block::{Block, Mover};
use crate::base::memory::cost::Cost;

/// A value that can be saved, loaded, copied and measured. Dropping it frees it, on any thread.
pub trait Stored: Sized + Send + 'static {
    /// What the log calls it.
    const NOUN: &'static str;
    /// The one or two data types that such values are saved under.
    const RDB_TYPES: &'static [RdbType];

    /// The data type that this value is saved under. A write may change it.
    fn rdb_type(&self) -> RdbType {
        Self::RDB_TYPES[0]
    }

    fn save(&self, out: &mut dyn RdbWriter);
    /// The input may come from a client, so every field must be checked before it is used.
    fn load(rdb_type: RdbType, encoding: u64, input: &mut dyn RdbReader, env: &dyn Env) -> Result<Self>;

    fn duplicate(&self, env: &dyn Env) -> Result<Self>;

    /// The bytes asked of the allocator, with [`overhead`].
    fn size(&self) -> u64;
    /// The allocations that hold the bulk of the value.
    fn blocks(&self) -> impl Iterator<Item = Block<'_>>;
    /// Feeds `digest` with everything that must be equal on a replica.
    fn digest(&self, digest: impl FnMut(&[u8]));
    fn defragment(&mut self, mover: &mut impl Mover);

    /// Whether a large value is many small allocations, so that [`Self::defragment`] needs to pause.
    fn has_many_blocks(&self) -> bool {
        false
    }

    /// Refuses a value that is still being loaded piece by piece, and so would give wrong answers.
    fn check_whole(&self) -> Result<()> {
        Ok(())
    }

    /// Whether any write can move items from a part that a dump has yet to copy to one that it has copied.
    fn writes_spoil_dumps(&self) -> bool {
        false
    }

    /// When the value can next free memory without a client's call, in milliseconds since 1970.
    fn wake_time(&self) -> Option<u64> {
        None
    }

    /// Whether [`Self::tidy`] has work to do.
    fn is_untidy(&self) -> bool {
        false
    }

    /// Takes one short step of freeing memory. It must change no answer and no digest, because each
    /// server does it in its own time.
    fn tidy(&mut self) {}

    /// Called before the key is looked up for a single item, so that memory can be fetched meanwhile.
    fn prefetch_for(_item: &[u8]) {}
}

/// The allocation that holds a value itself, and the word that its owner keeps with it.
pub fn overhead<T: Stored>() -> Cost {
    Cost::of_block((size_of::<Option<T>>() + size_of::<u64>()) as u64)
}

/// A data type, as RDB files and the TYPE command name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RdbType {
    /// Exactly nine characters.
    pub name: &'static CStr,
    /// The version of the encoding that is written.
    pub encoding: u64,
}

impl RdbType {
    /// For a type that has only ever had one encoding.
    pub fn check_encoding(self, stored: u64) -> Result<()> {
        if stored == self.encoding { Ok(()) } else { Err(Error::UnknownEncoding(stored)) }
    }
}

pub trait RdbWriter {
    fn unsigned(&mut self, value: u64);
    fn double(&mut self, value: f64);
    fn bytes(&mut self, value: &[u8]);
}

pub trait RdbReader {
    fn unsigned(&mut self) -> Result<u64>;
    fn double(&mut self) -> Result<f64>;
    fn bytes(&mut self) -> Result<Box<[u8]>>;
}

pub trait AofWriter {
    /// Writes `command key number data`. The number must be below 2^63.
    fn command(&mut self, command: &CStr, number: u64, data: &[u8]);
}
