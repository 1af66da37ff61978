//! True checksums for native headers and chunks that were altered, so that they reach the checks behind
//! the checksums. docs/design.md has the layouts.

use bloomline::sketch::filter::bf::BloomFilter;
use bloomline::sketch::filter::cf::DeletableFilter;
use bloomline::sketch::filter::dump::{Dump, HEADER_CURSOR};
use bloomline::sketch::stored::{RdbReader, RdbWriter};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::world::{Values, World};

/// A header and pairs of cursor and chunk, in the encoding of [`Values`], with each checksum made true.
pub fn resealed(input: &[u8]) -> Values {
    let (mut input, mut out) = (Values(input.to_vec().into()), Values::default());
    let Ok(mut header) = RdbReader::bytes(&mut input) else { return out };
    reseal_header(&mut header);
    RdbWriter::bytes(&mut out, &header);
    let sealer = Sealer::of(&header);
    while let Ok(cursor) = RdbReader::unsigned(&mut input) {
        RdbWriter::unsigned(&mut out, cursor);
        let Ok(mut chunk) = RdbReader::bytes(&mut input) else { break };
        sealer.iter().for_each(|sealer| sealer.reseal(cursor, &mut chunk));
        RdbWriter::bytes(&mut out, &chunk);
    }
    out
}

pub fn reseal_header(header: &mut [u8]) {
    if let Some((covered, checksum)) =
        header.split_last_chunk_mut().filter(|(covered, _)| covered.starts_with(b"bloom"))
    {
        *checksum = xxh3_64(covered).to_le_bytes();
    }
}

/// What the checksums of a dump's chunks cover, beside the chunks themselves.
pub enum Sealer {
    Layers { seed: u64, epoch: u64 },
    Window { seed: u64, shards: u64, range: u64, limit: u64 },
    Deletable(DeletableFilter),
}

impl Sealer {
    /// `None` if the chunks have no checksums, or if the header is damaged or that of a large filter.
    pub fn of(header: &[u8]) -> Option<Self> {
        let world = World { memory: 1 << 20, ..World::default() };
        if header.starts_with(b"bloomcf") {
            return DeletableFilter::from_header(header).ok()?(&world).ok().map(Self::Deletable);
        }
        let (&version, fields) = header.strip_prefix(b"bloomln")?.split_first()?;
        let seed = u64::from_le_bytes(*fields.first_chunk()?);
        if version != 2 {
            let epoch = u32::from_le_bytes(*fields.get(30..)?.first_chunk()?);
            return Some(Self::Layers { seed, epoch: epoch.into() });
        }
        let params = BloomFilter::from_header(header).ok()?(&world).ok()?.params();
        let (empty, capacity) = (World::default().create(params), params.capacity);
        // A first chunk starts with the number of shards.
        let shards = u64::from_le_bytes(*empty.chunk_after(HEADER_CURSOR).ok()??.data.first_chunk()?);
        let limit = capacity + capacity.div_ceil(4) + capacity / 100 + 2 * capacity.isqrt();
        let range = ((limit * 8) as f64 / shards as f64 / empty.facts(&world)[0].rate).round() as u64;
        Some(Self::Window { seed, shards, range, limit })
    }

    pub fn reseal(&self, cursor: u64, chunk: &mut [u8]) {
        let (seed, place) = match *self {
            Self::Deletable(ref filter) => return filter.reseal_chunk(cursor, chunk),
            // The cursor tells where the bits end. A count and the checksum follow them.
            Self::Layers { seed, epoch } => {
                (seed, vec![(cursor % (1 << 44) + 15).wrapping_sub(chunk.len() as u64), epoch])
            }
            Self::Window { seed, shards, range, limit } => {
                (seed, vec![cursor.wrapping_sub(HEADER_CURSOR + 1), shards, range, limit])
            }
        };
        let place: Vec<_> = place.into_iter().flat_map(u64::to_le_bytes).collect();
        if let Some((covered, checksum)) = chunk.split_last_chunk_mut() {
            *checksum = xxh3_64_with_seed(covered, xxh3_64_with_seed(&place, seed)).to_le_bytes();
        }
    }
}
