//! BF.SCANDUMP and BF.LOADCHUNK.

use super::ageing;
use crate::error::{Error, Result};
use crate::filter::{Blueprint, Chunk, HEADER_CURSOR};
use crate::host::{Call, Origin, Replicate, Reply};
use crate::parse;

/// `BF.SCANDUMP key cursor`
pub fn scan_dump<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, cursor] = call.args() else { return Err(Error::Arity) };
    let filter = call.read(key)?.ok_or(Error::NotFound)?;
    let chunk = match u64::try_from(parse::number::<i64>(cursor.bytes()).ok_or(Error::ScanCursor)?) {
        Ok(0) => Some(Chunk { cursor: HEADER_CURSOR, data: filter.header().into() }),
        Ok(cursor) => filter.chunk_after(cursor)?,
        Err(_) => None,
    };
    let Chunk { cursor, data } = chunk.unwrap_or(Chunk { cursor: 0, data: Default::default() });
    Ok(Reply::Array(vec![Reply::Integer(cursor), Reply::Bytes(data)]))
}

/// `BF.LOADCHUNK key cursor data`
pub fn load_chunk<'c>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, cursor, data] = call.args() else { return Err(Error::Arity) };
    let cursor = parse::number::<i64>(cursor.bytes()).ok_or(Error::LoadCursor)?;
    let cursor = u64::try_from(cursor).or(Err(Error::BadData))?;
    let mut slot = call.write(key)?;
    let server = slot.server();
    // AOF files of RedisBloom before 2.2 have the header at cursor 0.
    if cursor <= HEADER_CURSOR {
        let blueprint = Blueprint::decode(data.bytes())?;
        // A load that was cut short may start over. A whole filter is overwritten only for the
        // primary, which had none: a writable replica may have one of its own.
        if matches!(slot.filter(), Ok(Some(_))) && server.origin() != Origin::Replay {
            return Err(Error::Exists);
        }
        slot.store(blueprint.build(&server)?);
    } else if slot.any_filter().ok_or(Error::NotFound)?.load_chunk(cursor, data.bytes())? {
        slot.restructured();
    } else {
        return Ok(Reply::Ok);
    }
    ageing::watch_burst(&mut slot, None);
    slot.commit(Replicate::Verbatim, &[c"bloom.loadchunk"]);
    Ok(Reply::Ok)
}
