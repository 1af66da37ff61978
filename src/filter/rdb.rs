//! A filter as the value of a key in an RDB file or a DUMP payload.
//!
//! The type `bloomline` is the dump of [`super::dump`], as module values:
//!
//! ```text
//! header (string), { cursor (unsigned), chunk (string) }..., end mark (unsigned)
//! ```
//!
//! It also holds a half-loaded filter in RedisBloom's format, a state that RedisBloom's own type
//! cannot express.

use super::env::{Env, RdbReader, RdbWriter};
use super::redisbloom::stored;
use super::{Blueprint, Body, Filter};
use crate::error::{Error, Result};

/// The data type that a key is saved under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RdbType {
    Bloomline,
    RedisBloom,
}

impl RdbType {
    /// The encoding version that is written.
    pub fn encoding(self) -> u64 {
        match self {
            Self::Bloomline => 1,
            Self::RedisBloom => stored::ENCODING,
        }
    }
}

/// Ends the chunks of a whole filter, and of a half-loaded one. No chunk has either cursor.
const WHOLE: u64 = 0;
const HALF_LOADED: u64 = 1;

impl Filter {
    pub fn rdb_type(&self) -> RdbType {
        match self.body {
            Body::RedisBloom(_) if self.missing == 0 => RdbType::RedisBloom,
            _ => RdbType::Bloomline,
        }
    }

    /// Writes the value in the encoding of [`Self::rdb_type`].
    pub fn save(&self, out: &mut dyn RdbWriter) {
        if let (Body::RedisBloom(chain), RdbType::RedisBloom) = (&self.body, self.rdb_type()) {
            return stored::save(chain, out);
        }
        out.bytes(&self.header());
        for chunk in self.chunks() {
            out.unsigned(chunk.cursor);
            out.bytes(&chunk.data);
        }
        out.unsigned(if self.missing == 0 { WHOLE } else { HALF_LOADED });
    }

    pub fn load(rdb_type: RdbType, encoding: u64, input: &mut dyn RdbReader, env: &dyn Env) -> Result<Self> {
        if rdb_type == RdbType::RedisBloom {
            return Ok(Self {
                body: Body::RedisBloom(stored::load(input, encoding, env)?),
                missing: 0,
                era: 0,
            });
        }
        if encoding != rdb_type.encoding() {
            return Err(Error::UnknownEncoding(encoding));
        }
        let blueprint = Blueprint::decode(&input.bytes()?)?;
        let mut next = || match input.unsigned()? {
            end @ (WHOLE | HALF_LOADED) => Ok((end, None)),
            cursor => Ok::<_, Error>((cursor, Some(input.bytes()?))),
        };
        // Reading ahead refuses a header with nothing behind it before any memory is taken.
        let (mut cursor, mut data) = next()?;
        let mut filter = blueprint.build(env)?;
        while let Some(chunk) = data {
            filter.load_chunk(cursor, &chunk)?;
            drop(chunk);
            (cursor, data) = next()?;
        }
        if (cursor == WHOLE) != (filter.missing == 0) || filter.rdb_type() != rdb_type {
            return Err(Error::Damaged("the chunks do not add up to the filter"));
        }
        Ok(filter)
    }
}
