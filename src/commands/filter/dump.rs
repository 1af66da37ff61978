//! SCANDUMP and LOADCHUNK.

use super::family::FilterFamily;
use crate::base::error::{Error, Result};
use crate::commands::syntax::{DATA, KEY};
use crate::host::{
    Access, Call, Change, Command, Origin, Part, PartKind, Replicate, Reply, Standing, records,
};
use crate::sketch::filter::dump::{Chunk, HEADER_CURSOR};

pub(super) fn commands<F: FilterFamily>() -> Vec<Command> {
    let cursor = Part::new(c"cursor", PartKind::Integer);
    vec![
        Command::new(format!("{}.scandump", F::PREFIX), Access::Read, scan_dump::<F>)
            .dont_cache()
            .takes([KEY, cursor])
            .about(c"Returns the next chunk of a filter's dump.", c"O(bytes of the chunk)"),
        Command::new(format!("{}.loadchunk", F::PREFIX), Access::Grow, load_chunk::<F>)
            .takes([KEY, cursor, DATA])
            .about(c"Loads a chunk of a dump.", c"O(bytes of the chunk)"),
    ]
}

fn scan_dump<'c, F: FilterFamily>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, cursor] = call.args() else { return Err(Error::Arity) };
    let cursor = F::scan_cursor(cursor.bytes());
    let (next, data) = call.read_dump(key, *cursor.as_ref().unwrap_or(&0), |filter: &F, standing| {
        let chunk = chunk_after(filter, cursor.clone()?, standing)?;
        Ok(chunk.map_or((0, F::end_of_dump()), |it| (it.cursor, Reply::Bytes(it.data))))
    })?;
    Ok(Reply::Array(vec![Reply::Integer(next), data]))
}

/// The chunk that follows `cursor`, or `None` at the end of the dump.
fn chunk_after<F: FilterFamily>(filter: &F, cursor: u64, standing: Standing) -> Result<Option<Chunk<'_>>> {
    let spoilt = if filter.writes_spoil_dumps() { Error::DumpUnderWrites } else { Error::DumpOutdated };
    match standing {
        Standing::Sound if cursor == 0 => {
            Ok(Some(Chunk { cursor: HEADER_CURSOR, data: filter.header().into() }))
        }
        Standing::Sound => filter.chunk_after(cursor),
        Standing::Spoilt => Err(spoilt),
        Standing::Unknown { .. } if filter.is_past_the_end(cursor) => Ok(None),
        // The dump may have begun on a former primary, before a change that this server has replayed.
        Standing::Unknown { may_be_spoilt } => match filter.chunk_after(cursor)? {
            Some(_) if may_be_spoilt => Err(spoilt),
            chunk => Ok(chunk),
        },
    }
}

fn load_chunk<'c, F: FilterFamily>(call: &'c mut Call) -> Result<Reply<'c>> {
    let [key, cursor, data] = call.args() else { return Err(Error::Arity) };
    let cursor = F::load_cursor(cursor.bytes(), *call.server())?;
    let mut slot = call.write::<F>(key)?;
    let server = slot.server();
    if cursor <= HEADER_CURSOR {
        let allocate = F::from_header(data.bytes())?;
        // A load that was cut short may start over. A whole filter is overwritten only for the
        // primary, which had none: a writable replica may have one of its own.
        if matches!(slot.value(), Ok(Some(_))) && server.origin() != Origin::Replay {
            return Err(Error::Exists);
        }
        slot.store(allocate(&server)?);
    } else if !slot.any_value().ok_or(Error::NotFound)?.load_chunk(cursor, data.bytes(), &server)? {
        return Ok(Reply::Ok);
    }
    records::spoil(server, key);
    slot.commit(Change::new(Replicate::Verbatim, &[F::EVENTS.load_chunk]));
    Ok(Reply::Ok)
}
