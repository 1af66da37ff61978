//! A filter as a header and a run of chunks. SCANDUMP, LOADCHUNK, AOF rewrites and our own RDB types
//! all use this form. As module values in an RDB file it is:
//!
//! ```text
//! header (string), { cursor (unsigned), chunk (string) }..., end mark (unsigned)
//! ```

use std::borrow::Cow;
use std::ffi::CStr;

use xxhash_rust::xxh3::xxh3_64;

use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::cost::Cost;
use crate::sketch::stored::{AofWriter, RdbReader, RdbType, RdbWriter, Stored};

pub const HEADER_CURSOR: u64 = 1;

/// The server copies and compresses each chunk whole, which is quickest while it fits in cache.
pub(crate) const CHUNK_BYTES: usize = 1 << 20;

/// The end marks of a whole filter, and of a half-loaded one. No chunk has either cursor.
const WHOLE: u64 = 0;
const HALF_LOADED: u64 = 1;

pub struct Chunk<'a> {
    pub cursor: u64,
    pub data: Cow<'a, [u8]>,
}

impl Chunk<'_> {
    pub fn into_owned(self) -> Chunk<'static> {
        Chunk { cursor: self.cursor, data: self.data.into_owned().into() }
    }
}

/// A filter that can be copied in pieces.
pub trait Dump: Stored {
    /// The command that takes the pieces in.
    const LOAD_COMMAND: &'static CStr;

    /// Everything but the bulk of the data.
    fn header(&self) -> Vec<u8>;
    /// A header that holds the whole filter, if it is small enough. That is quicker to store and to load.
    fn in_one_piece(&self) -> Option<Vec<u8>> {
        None
    }
    /// Checks a header, and returns the function that allocates its filter. Unless the filter is
    /// empty, it will wait for its chunks.
    fn from_header(header: &[u8]) -> Result<impl FnOnce(&dyn Env) -> Result<Self> + use<Self>>;
    /// The chunk after the one that had `cursor`, or `None` at the end.
    fn chunk_after(&self, cursor: u64) -> Result<Option<Chunk<'_>>>;
    /// Whether the cursor lies beyond all that the filter has now. A table still has chunks for such a
    /// cursor, because it may drop empty layers during a dump.
    fn is_past_the_end(&self, cursor: u64) -> bool;
    /// The chunks that a copy needs after the header to be in the same state, half-loaded or not.
    fn chunks(&self) -> impl Iterator<Item = Chunk<'_>>;
    /// Takes a chunk in, and says whether that changed the filter.
    fn load_chunk(&mut self, cursor: u64, data: &[u8], env: &dyn Env) -> Result<bool>;
}

/// A native header: the magic, the version, what `body` writes, and a checksum of all that.
pub(crate) fn seal(magic: &[u8], version: u8, body: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::with_capacity(256);
    out.extend_from_slice(magic);
    out.push(version);
    body(&mut out);
    out.extend_from_slice(&xxh3_64(&out).to_le_bytes());
    out
}

/// The version and the body of a header, which must not be of a later version than `latest`.
pub(crate) fn unseal<'a>(magic: &[u8], latest: u8, header: &'a [u8]) -> Result<(u8, &'a [u8])> {
    let (covered, checksum) = header.split_last_chunk().ok_or(Error::BadData)?;
    let (&version, body) = covered.strip_prefix(magic).and_then(<[u8]>::split_first).ok_or(Error::BadData)?;
    if !(1..=latest).contains(&version) {
        return Err(Error::UnknownEncoding(version.into()));
    }
    if xxh3_64(covered) != u64::from_le_bytes(*checksum) {
        return Err(Error::Damaged("the header's checksum is wrong"));
    }
    Ok((version, body))
}

/// A copy by way of a dump.
pub(crate) fn duplicate<F: Dump>(filter: &F, env: &dyn Env) -> Result<F> {
    env::admit(env, Cost::of_bytes(filter.size()), 0)?;
    let mut copy = F::from_header(&filter.header())?(env)?;
    filter.chunks().try_for_each(|chunk| copy.load_chunk(chunk.cursor, &chunk.data, env).map(drop))?;
    Ok(copy)
}

pub(crate) fn save(filter: &impl Dump, out: &mut dyn RdbWriter) {
    if let Some(whole) = filter.in_one_piece() {
        out.bytes(&whole);
        return out.unsigned(WHOLE);
    }
    out.bytes(&filter.header());
    for chunk in filter.chunks() {
        out.unsigned(chunk.cursor);
        out.bytes(&chunk.data);
    }
    out.unsigned(if filter.check_whole().is_ok() { WHOLE } else { HALF_LOADED });
}

/// Reads what [`save`] wrote under `rdb_type`.
pub(crate) fn load<F: Dump>(
    rdb_type: RdbType,
    encoding: u64,
    input: &mut dyn RdbReader,
    env: &dyn Env,
) -> Result<F> {
    rdb_type.check_encoding(encoding)?;
    let allocate = F::from_header(&input.bytes()?)?;
    let mut next = || match input.unsigned()? {
        end @ (WHOLE | HALF_LOADED) => Ok((end, None)),
        cursor => Ok::<_, Error>((cursor, Some(input.bytes()?))),
    };
    // Reading ahead refuses a header with nothing behind it before any memory is taken.
    let (mut cursor, mut data) = next()?;
    let mut filter = allocate(env)?;
    while let Some(chunk) = data {
        filter.load_chunk(cursor, &chunk, env)?;
        drop(chunk);
        (cursor, data) = next()?;
    }
    if (cursor == WHOLE) != filter.check_whole().is_ok() || filter.rdb_type() != rdb_type {
        return Err(Error::Damaged("the chunks do not add up to the filter"));
    }
    Ok(filter)
}

pub fn rewrite<F: Dump>(filter: &F, out: &mut dyn AofWriter) {
    if let Some(whole) = filter.in_one_piece() {
        return out.command(F::LOAD_COMMAND, HEADER_CURSOR, &whole);
    }
    out.command(F::LOAD_COMMAND, HEADER_CURSOR, &filter.header());
    filter.chunks().for_each(|chunk| out.command(F::LOAD_COMMAND, chunk.cursor, &chunk.data));
}
