//! What `list` knows of one set.

use bitvec::vec::BitVec;
use bstr::ByteSlice;

use crate::report;
use crate::set::{Facts, Kind};

pub struct Entry {
    pub name: Vec<u8>,
    /// For each shard, whether its key has been met.
    pub seen: BitVec,
    /// How many of those are whole, and their sum as one filter.
    whole: u32,
    pub total: Option<Facts>,
    is_mixed: bool,
    /// How many of its keys each primary has.
    pub on_nodes: Vec<u32>,
}

impl Entry {
    pub fn new(name: &[u8], shards: u32, nodes: usize) -> Self {
        let (seen, on_nodes) = (BitVec::repeat(false, shards as usize), vec![0; nodes]);
        Self { name: name.into(), seen, whole: 0, total: None, is_mixed: false, on_nodes }
    }

    /// A shard that is half-loaded has no facts.
    pub fn add(&mut self, index: u32, node: usize, facts: Option<Facts>) {
        if self.seen.replace(index as usize, true) {
            return;
        }
        self.on_nodes[node] += 1;
        let Some(facts) = facts else { return };
        self.whole += 1;
        let Some(total) = &mut self.total else { return self.total = Some(facts) };
        self.is_mixed |= (total.kind, total.error) != (facts.kind, facts.error);
        // Each item is looked up in one shard, so their error rates average.
        total.current_error += (facts.current_error - total.current_error) / f64::from(self.whole);
        total.items += facts.items;
        total.capacity += facts.capacity;
        total.bytes += facts.bytes;
        total.layers = total.layers.max(facts.layers);
    }

    pub fn shards(&self) -> usize {
        self.seen.len()
    }

    pub fn missing(&self) -> usize {
        self.shards() - self.whole as usize
    }

    /// A name that is not UTF-8 is written with escapes, so that it differs from others like it.
    pub fn shown_name(&self) -> String {
        str::from_utf8(&self.name).map_or_else(|_| self.name.escape_bytes().to_string(), Into::into)
    }

    /// The name with every backslash and odd byte escaped, so that no two look the same.
    pub fn escaped_name(&self) -> String {
        let words = self.name.split_str(" ").map(|word| word.escape_bytes().to_string());
        report::plain(&words.collect::<Vec<_>>().join(" "))
    }

    pub fn kind(&self) -> Option<&'static str> {
        self.total.map(|total| match total.kind {
            Kind::Plain => "plain",
            Kind::Window(_) => "window",
            Kind::Deletable => "deletable",
            Kind::Distinct => "distinct",
        })
    }

    /// Why the set needs care.
    pub fn flaw(&self) -> Option<&'static str> {
        let Some(total) = self.total.filter(|_| self.missing() == 0) else { return Some("incomplete") };
        let is_roomy =
            total.kind == Kind::Plain && total.bytes > 1 << 20 && total.items < total.capacity / 10;
        [
            (self.is_mixed, "mixed"),
            (total.current_error > total.error, "over its error rate"),
            (total.layers > 1, "outgrown"),
            (is_roomy, "mostly empty"),
        ]
        .into_iter()
        .find_map(|(applies, flaw)| applies.then_some(flaw))
    }
}
