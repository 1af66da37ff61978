//! A window's part of the native header.

use bytes::{Buf, BufMut};

use super::{Generation, Generations};
use crate::base::error::{Error, Result};
use crate::base::memory::boxed;
use crate::sketch::filter::bloom::native::header;
use crate::sketch::filter::header::{LAYERS_VERSION, encode};
use crate::sketch::filter::params::Params;
use crate::sketch::filter::slices::SLICES;

impl Generations {
    pub(super) fn encode(&self, dump_epoch: u32) -> Vec<u8> {
        encode(LAYERS_VERSION, &self.params, dump_epoch, |out| {
            out.put_u64_le(self.slice);
            out.put_u8(self.generations.len() as u8);
            for generation in &self.generations {
                out.put_u64_le(generation.slice);
                out.put_u64_le(generation.renewed);
                header::put_chain(out, &generation.chain);
            }
        })
    }

    /// Reads what [`Self::encode`] wrote after the parameters.
    pub fn decode(params: Params, input: &mut &[u8]) -> Result<Self> {
        let mut window = Self { params, slice: input.try_get_u64_le()?, generations: Box::default() };
        if window.slice > i64::MAX as u64 / window.slice_ms() {
            return Err(Error::Damaged("the window's time is out of range"));
        }
        let mut earliest = window.slice.saturating_sub(SLICES);
        for _ in 0..input.try_get_u8()? {
            let (slice, renewed) = (input.try_get_u64_le()?, input.try_get_u64_le()?);
            let chain = header::take_chain(input, window.scheme(), window.slice_capacity())?;
            if !(earliest..=window.slice).contains(&slice) || renewed > chain.items() {
                return Err(Error::Damaged("a generation of the window is out of place"));
            }
            earliest = slice + 1;
            boxed::extend(&mut window.generations, [Generation { slice, renewed, chain }]);
        }
        Ok(window)
    }
}
