//! BF.SCANDUMP and BF.LOADCHUNK.

use crate::base::error::{Error, Result};
use crate::base::parse;
use crate::commands::syntax::{DATA, KEY};
use crate::host::{Access, Call, Change, Command, Origin, Part, PartKind, Replicate, Reply};
use crate::sketch::filter::bf::BloomFilter;
use crate::sketch::filter::dump::{Chunk, Dump, HEADER_CURSOR};

pub(super) fn commands() -> Vec<Command> {
    let cursor = Part::new(c"cursor", PartKind::Integer);
    vec![
        Command::new("bf.scandump", Access::Read, scan_dump)
            .takes([KEY, cursor])
            .about(c"Returns the next chunk of a filter's dump.", c"O(bytes of the chunk)"),
        Command::new("bf.loadchunk", Access::Grow, load_chunk)
            .takes([KEY, cursor, DATA])
            .about(c"Loads a chunk that BF.SCANDUMP returned.", c"O(bytes of the chunk)"),
    ]
}

fn scan_dump<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, cursor] = call.args() else { return Err(Error::Arity) };
    let filter = call.read::<BloomFilter>(key)?.ok_or(Error::NotFound)?;
    let chunk = match u64::try_from(parse::number::<i64>(cursor.bytes()).ok_or(Error::ScanCursor)?) {
        Ok(0) => Some(Chunk { cursor: HEADER_CURSOR, data: filter.header().into() }),
        Ok(cursor) => filter.chunk_after(cursor)?,
        Err(_) => None,
    };
    let Chunk { cursor, data } = chunk.unwrap_or(Chunk { cursor: 0, data: Default::default() });
    Ok(Reply::Array(vec![Reply::Integer(cursor), Reply::Bytes(data)]))
}

fn load_chunk<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, cursor, data] = call.args() else { return Err(Error::Arity) };
    let cursor = parse::number::<i64>(cursor.bytes()).ok_or(Error::LoadCursor)?;
    let cursor = u64::try_from(cursor).or(Err(Error::BadData))?;
    let mut slot = call.write::<BloomFilter>(key)?;
    let server = slot.server();
    // AOF files of RedisBloom before 2.2 have the header at cursor 0.
    if cursor <= HEADER_CURSOR {
        let allocate = BloomFilter::from_header(data.bytes())?;
        // A load that was cut short may start over. A whole filter is overwritten only for the
        // primary, which had none: a writable replica may have one of its own.
        if matches!(slot.value(), Ok(Some(_))) && server.origin() != Origin::Replay {
            return Err(Error::Exists);
        }
        slot.store(allocate(&server)?);
    } else if !slot.any_value().ok_or(Error::NotFound)?.load_chunk(cursor, data.bytes(), &server)? {
        return Ok(Reply::Ok);
    }
    slot.commit(Change::new(Replicate::Verbatim, &[c"bloom.loadchunk"]));
    Ok(Reply::Ok)
}
