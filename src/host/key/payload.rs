//! A value as the payload of RESTORE, which is how RedisBloom's sketches are written to a rewritten AOF.
//!
//! ```text
//! 7 (a module's value), the type's id, { opcode, field }..., 0, RDB version (2 bytes), CRC-64 (8 bytes)
//! ```

use bytes::BufMut;
use crc::{CRC_64_REDIS, Crc, Table};

use crate::sketch::stored::{AofWriter, RdbType, RdbWriter, Stored};

const MODULE_VALUE: u8 = 7;
const END: u8 = 0;
const UNSIGNED: u8 = 2;
const DOUBLE: u8 = 4;
const STRING: u8 = 5;
/// Says that a number follows in eight big-endian bytes.
const LONG_NUMBER: u8 = 0x81;
/// That of Redis 6.2. Every later server takes it too.
const RDB_VERSION: u16 = 9;

static CRC: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_REDIS);

struct Payload(Vec<u8>);

impl Payload {
    fn tagged(&mut self, tag: u8, number: u64) {
        self.0.extend([tag, LONG_NUMBER]);
        self.0.put_u64(number);
    }
}

impl RdbWriter for Payload {
    fn unsigned(&mut self, value: u64) {
        self.tagged(UNSIGNED, value);
    }

    fn double(&mut self, value: f64) {
        self.0.push(DOUBLE);
        self.0.put_f64_le(value);
    }

    fn bytes(&mut self, value: &[u8]) {
        self.tagged(STRING, value.len() as u64);
        self.0.extend_from_slice(value);
    }
}

/// Six bits for each character of the name, then ten for the encoding.
fn type_id(RdbType { name, encoding }: RdbType) -> u64 {
    const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let digits = name.to_bytes().iter().filter_map(|&byte| memchr::memchr(byte, ALPHABET));
    digits.fold(0, |id, digit| id << 6 | digit as u64) << 10 | encoding
}

pub fn rewrite(value: &impl Stored, out: &mut dyn AofWriter) {
    let mut payload = Payload(Vec::with_capacity(value.size() as usize + 256));
    payload.tagged(MODULE_VALUE, type_id(value.rdb_type()));
    value.save(&mut payload);
    payload.0.push(END);
    payload.0.put_u16_le(RDB_VERSION);
    payload.0.put_u64_le(CRC.checksum(&payload.0));
    out.command(c"RESTORE", 0, &payload.0);
}
