//! What must hold for every value that was accepted: each way of storing it gives the same value back.

use std::ffi::CStr;

use bloomline::sketch::filter::dump::{Dump, HEADER_CURSOR};
use bloomline::sketch::stored::{AofWriter, Stored};

use super::world::{World, digest};

/// The value is the same after it is saved and loaded, and after it is copied.
pub fn assert_stores_again(value: &impl Stored) {
    let (world, expected) = (World::default(), digest(value));
    assert_eq!(digest(&world.reload(value)), expected, "after a save and a load");
    assert_eq!(digest(&value.duplicate(&world).unwrap()), expected, "after a copy");
}

/// As [`assert_stores_again`], and also after an AOF rewrite and after a dump.
pub fn assert_dumps_again<F: Dump>(filter: &F) {
    assert_stores_again(filter);
    let mut rewritten = Pieces::default();
    bloomline::sketch::filter::dump::rewrite(filter, &mut rewritten);
    for pieces in [rewritten, Pieces::scanned(filter)] {
        let copy: F = pieces.load();
        if filter.rdb_type().name == c"MBbloom--" && copy.header() != filter.header() {
            // RedisBloom's chunks carry no counts, so one that is far too low for the bits is raised.
            let items = |filter: &F| u64::from_le_bytes(*filter.header().first_chunk().unwrap());
            assert!(items(&copy) > items(filter));
            assert_eq!(Pieces::scanned(&copy).0[1..], Pieces::scanned(filter).0[1..]);
            assert_eq!(digest(&Pieces::scanned(&copy).load::<F>()), digest(&copy));
        } else {
            assert_eq!(digest(&copy), digest(filter), "after a dump");
        }
    }
}

/// The arguments of a run of LOADCHUNK commands.
#[derive(Default)]
struct Pieces(Vec<(u64, Vec<u8>)>);

impl Pieces {
    /// What SCANDUMP gives.
    fn scanned(filter: &impl Dump) -> Self {
        let after = |last: &(u64, _)| {
            filter.chunk_after(last.0).unwrap().map(|chunk| (chunk.cursor, chunk.data.into_owned()))
        };
        Self(std::iter::successors(Some((HEADER_CURSOR, filter.header())), after).collect())
    }

    fn load<F: Dump>(&self) -> F {
        let world = World::default();
        let mut filter = F::from_header(&self.0[0].1).unwrap()(&world).unwrap();
        for (cursor, chunk) in &self.0[1..] {
            filter.load_chunk(*cursor, chunk, &world).unwrap();
        }
        filter
    }
}

impl AofWriter for Pieces {
    fn command(&mut self, _: &CStr, cursor: u64, data: &[u8]) {
        assert!(i64::try_from(cursor).is_ok());
        self.0.push((cursor, data.to_vec()));
    }
}
