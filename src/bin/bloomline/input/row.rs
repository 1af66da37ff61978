//! One row of a table, from any kind of file.

use super::item::trimmed;

#[derive(Clone, Default)]
pub struct Row {
    /// The cells end to end, and where each ends.
    pub bytes: Vec<u8>,
    pub ends: Vec<usize>,
    /// The row as `check` prints it.
    pub text: Vec<u8>,
    pub line: u64,
    /// The columns of a workbook's cells that have no value to read, each with what it has instead.
    pub faults: Vec<(usize, String)>,
}

impl Row {
    /// Empties the row, and keeps its memory.
    pub fn restart(&mut self, line: u64) {
        self.bytes.clear();
        self.ends.clear();
        self.text.clear();
        self.faults.clear();
        self.line = line;
    }

    pub fn push(&mut self, cell: &[u8]) {
        self.bytes.extend_from_slice(cell);
        self.ends.push(self.bytes.len());
    }

    pub fn columns(&self) -> usize {
        self.ends.len()
    }

    /// A cell past the last is empty.
    #[inline(always)]
    pub fn cell(&self, column: usize) -> &[u8] {
        let start = column.checked_sub(1).and_then(|before| self.ends.get(before)).copied().unwrap_or(0);
        self.ends.get(column).map_or(&[], |&end| &self.bytes[start..end])
    }

    /// The cells that are not empty, each after its column.
    pub fn filled(&self) -> impl Iterator<Item = (usize, &[u8])> {
        (0..self.columns())
            .map(|column| (column, trimmed(self.cell(column))))
            .filter(|(_, cell)| !cell.is_empty())
    }
}
