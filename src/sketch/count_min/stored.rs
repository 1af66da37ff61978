//! The RDB type `CMSk-TYPE`: the width, the depth and the count as unsigned values, then the cells as a string.

use super::CountMin;
use crate::base::env::{self, Env};
use crate::base::error::Result;
use crate::base::memory::block::{Block, Mover};
use crate::base::memory::cost::Cost;
use crate::sketch::grid::{Grid, Size};
use crate::sketch::stored::{RdbReader, RdbType, RdbWriter, Stored, overhead};

impl Stored for CountMin {
    const NOUN: &'static str = "count-min sketch";
    const RDB_TYPES: &'static [RdbType] = &[RdbType { name: c"CMSk-TYPE", encoding: 0 }];

    fn save(&self, out: &mut dyn RdbWriter) {
        [self.grid.size.width, self.grid.size.depth, self.count]
            .into_iter()
            .for_each(|field| out.unsigned(field));
        out.bytes(self.grid.bytes());
    }

    fn load(rdb_type: RdbType, encoding: u64, input: &mut dyn RdbReader, env: &dyn Env) -> Result<Self> {
        rdb_type.check_encoding(encoding)?;
        let (size, count) = (Size { width: input.unsigned()?, depth: input.unsigned()? }, input.unsigned()?);
        env::admit(env, Cost::of_block(size.bytes(super::CELL_BYTES).unwrap_or(0) as u64), 0)?;
        Ok(Self { grid: Grid::adopt(size, input.bytes()?)?, count })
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
