//! The recorded writes of a rebuild, in a file without a name, so that they take no memory.
//!
//! ```text
//! { the index of the key that was written (4), length (4), a page of base/record.rs }...
//! ```

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use anyhow::{Context, Result};
use bloomline::base::record::{self, Op};

pub struct Journal {
    file: File,
    end: AtomicU64,
}

impl Journal {
    pub fn new() -> Result<Self> {
        Ok(Self {
            file: tempfile::tempfile().context("making a temporary file (see TMPDIR)")?,
            end: 0.into(),
        })
    }

    pub fn end(&self) -> u64 {
        self.end.load(Acquire)
    }

    /// Only one thread at a time may append. Others may read meanwhile.
    pub fn append(&self, source: usize, page: &[u8]) -> Result<()> {
        let frame =
            [&(source as u32).to_le_bytes(), &u32::try_from(page.len())?.to_le_bytes(), page].concat();
        self.file.write_all_at(&frame, self.end()).context("writing a temporary file (see TMPDIR)")?;
        self.end.fetch_add(frame.len() as u64, Release);
        Ok(())
    }

    /// Visits the writes between two values of [`Self::end`].
    pub fn each(
        &self,
        mut part: Range<u64>,
        mut visit: impl FnMut(usize, Op, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut head, mut page) = ([[0; 4]; 2], Vec::new());
        while !part.is_empty() {
            self.file.read_exact_at(head.as_flattened_mut(), part.start)?;
            let [source, length] = head.map(|field| u32::from_le_bytes(field) as usize);
            page.resize(length, 0);
            self.file.read_exact_at(&mut page, part.start + size_of_val(&head) as u64)?;
            part.start += (size_of_val(&head) + length) as u64;
            record::entries(&page).try_for_each(|(op, item)| visit(source, op, item))?;
        }
        Ok(())
    }
}
