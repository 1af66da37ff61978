//! The RDB type `CMSk-TYPE`. All fields are unsigned values but the cells, which are a string.
//!
//! ```text
//! encoding 0:                  width, depth, count, cells of 4 bytes
//! encoding 1, only loaded:     width, depth, count, bytes of a cell, cells
//! encoding 0 for other cells:  0, then the fields of encoding 1
//! ```
//!
//! The server saves a value under the type that loaded it, with one encoding for all. So the last form has to be
//! in encoding 0 too. Its fourth field is no string, which makes any other reader refuse it.

use super::CountMin;
use super::counter::{self, USUAL_BYTES};
use crate::base::env::{self, Env};
use crate::base::error::{Error, Result};
use crate::base::memory::block::{Block, Mover};
use crate::base::memory::cost::Cost;
use crate::sketch::grid::{Grid, Size};
use crate::sketch::stored::{RdbReader, RdbType, RdbWriter, Stored, overhead};

impl Stored for CountMin {
    const NOUN: &'static str = "count-min sketch";
    const RDB_TYPES: &'static [RdbType] = &[RdbType { name: c"CMSk-TYPE", encoding: 0 }];

    fn save(&self, out: &mut dyn RdbWriter) {
        let Size { width, depth } = self.grid.size;
        let fields = [0, width, depth, self.count, self.grid.cell as u64];
        fields[if self.grid.cell == USUAL_BYTES { 1..4 } else { 0..5 }]
            .iter()
            .for_each(|&field| out.unsigned(field));
        out.bytes(self.grid.bytes());
    }

    fn load(_: RdbType, encoding: u64, input: &mut dyn RdbReader, env: &dyn Env) -> Result<Self> {
        let (width, names_cell) = match (encoding, input.unsigned()?) {
            (0, 0) => (input.unsigned()?, true),
            (0 | 1, width) => (width, encoding == 1),
            _ => return Err(Error::UnknownEncoding(encoding)),
        };
        let (size, count) = (Size { width, depth: input.unsigned()? }, input.unsigned()?);
        let cell = if names_cell { input.unsigned()? as usize } else { USUAL_BYTES };
        if !counter::SIZES.contains(&cell) {
            return Err(Error::Damaged("a cell must have 1, 2, 4 or 8 bytes"));
        }
        env::admit(env, Cost::of_block(size.bytes(cell).unwrap_or(0) as u64), 0)?;
        let grid = Grid::adopt(size, cell, input.bytes()?)?;
        if cell == 8 && grid.cells::<8>().iter().any(|&cell| counter::read(cell) > counter::most(8)) {
            return Err(Error::Damaged("a cell is out of range"));
        }
        Ok(Self { grid, count })
    }

    fn duplicate(&self, env: &dyn Env) -> Result<Self> {
        Ok(Self { grid: self.grid.duplicate(Cost::default(), env)?, count: self.count })
    }

    fn size(&self) -> u64 {
        overhead::<Self>().bytes + self.grid.bytes().len() as u64
    }

    fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        [self.grid.block()].into_iter()
    }

    fn digest(&self, mut digest: impl FnMut(&[u8])) {
        digest(&self.count.to_le_bytes());
        self.grid.digest(digest);
    }

    fn defragment(&mut self, mover: &mut impl Mover) {
        self.grid.defragment(mover);
    }
}
