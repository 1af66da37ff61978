//! What was noticed while the input was read, for a command's summary.

use bstr::ByteSlice;

use crate::report::counted;

/// How many of a list's first items are searched for delimiters, to tell whether it is really a table.
pub const SAMPLE: u64 = 100;

#[derive(Clone, Default)]
pub struct Totals {
    pub items: u64,
    pub first: Option<Vec<u8>>,
    /// The line and the text of each file's header.
    pub headers: Vec<(u64, Vec<u8>)>,
    /// Rows that gave no item.
    pub titles: u64,
    pub comments: u64,
    pub empty: u64,
    /// Rows with another number of cells than the first.
    pub uneven: u64,
    pub trimmed: u64,
    /// How many of a list's first [`SAMPLE`] items have a table's delimiter in them.
    pub delimited: u64,
}

pub fn quoted(text: &[u8]) -> String {
    let text = text.trim_end_with(|it| it == '\r' || it == '\n');
    format!("\"{:.60}{}\"", text.to_str_lossy(), if text.chars().count() > 60 { "..." } else { "" })
}

impl Totals {
    /// What to append to a command's summary line.
    pub fn remark(&self) -> String {
        let mut remarks =
            Vec::from_iter(self.first.iter().map(|item| format!("the first is {}", quoted(item))));
        let mut headers = self.headers.clone();
        headers.dedup();
        remarks.extend(
            headers.iter().take(5).map(|(line, text)| format!("line {line} is the header {}", quoted(text))),
        );
        let skipped = [(self.titles, "title row"), (self.comments, "comment"), (self.empty, "empty row")];
        let skipped: Vec<_> =
            skipped.iter().filter(|it| it.0 > 0).map(|&(count, noun)| counted(count, noun)).collect();
        remarks.extend((!skipped.is_empty()).then(|| format!("skipped {}", skipped.join(", "))));
        if self.uneven > 0 {
            remarks
                .push(format!("{} had another number of cells than the first", counted(self.uneven, "row")));
        }
        if self.trimmed > 0 {
            remarks.push(format!("spaces were trimmed from {}", counted(self.trimmed, "item")));
        }
        if self.delimited == self.items.clamp(2, SAMPLE) {
            remarks.push(
                "whole lines were taken as items, though they look like a table's rows (see --column)".into(),
            );
        }
        remarks.iter().flat_map(|remark| ["; ", remark]).collect()
    }
}
