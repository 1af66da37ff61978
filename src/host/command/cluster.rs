//! Keeping a command's keys within one slot of a cluster.

use crc::{CRC_16_XMODEM, Crc};
use redis_module::raw;

use crate::base::error::{Error, Result};
use crate::host::api::arg::Arg;
use crate::host::api::server::Server;
use crate::host::replication::origin::Origin;

const SLOTS: u16 = 16384;
static CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_XMODEM);

/// The slot of a key. If its first braces have something between them, only that counts.
fn slot_of(key: &Arg) -> u16 {
    let key = key.bytes();
    let tag = memchr::memchr(b'{', key)
        .map(|open| &key[open + 1..])
        .and_then(|rest| Some(&rest[..memchr::memchr(b'}', rest)?]))
        .filter(|tag| !tag.is_empty());
    CRC.checksum(tag.unwrap_or(key)) % SLOTS
}

/// Refuses a client's sources in another slot than `key`. Most servers do not check keys that follow a count.
pub fn check_same_slot(server: Server, key: &Arg, sources: &[Arg]) -> Result<()> {
    if !server.has(raw::REDISMODULE_CTX_FLAGS_CLUSTER) || server.origin() == Origin::Replay {
        return Ok(());
    }
    let slot = slot_of(key);
    if sources.iter().all(|source| slot_of(source) == slot) {
        Ok(())
    } else {
        Err(Error::Message("CROSSSLOT Keys in request don't hash to the same slot"))
    }
}
