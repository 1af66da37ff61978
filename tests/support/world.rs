//! Filters without a server: a clock that the test sets, and RDB values as a list.

use std::cell::Cell;
use std::collections::VecDeque;

use bloomline::base::env::Env;
use bloomline::base::error::{Error, Result};
use bloomline::base::memory::cost::Cost;
use bloomline::sketch::filter::Filter;
use bloomline::sketch::filter::batch::Answers;
use bloomline::sketch::filter::bf::BloomFilter;
use bloomline::sketch::filter::bf::blueprint::Blueprint;
use bloomline::sketch::filter::params::Params;
use bloomline::sketch::stored::{RdbReader, RdbWriter, Stored};

pub struct World {
    pub now: Cell<u64>,
    /// The most that one filter may take.
    pub memory: u64,
}

impl Default for World {
    fn default() -> Self {
        Self { now: Cell::new(1_800_000_000_000), memory: 1 << 30 }
    }
}

impl Env for World {
    fn now(&self) -> u64 {
        self.now.get()
    }

    fn admit(&self, extra: Cost, held: u64) -> Result<()> {
        let room = self.memory.saturating_sub(held);
        if extra.bytes <= room { Ok(()) } else { Err(Error::OverMachine { needed: extra.bytes, room }) }
    }

    fn is_replay(&self) -> bool {
        false
    }
}

impl World {
    pub fn create(&self, params: Params) -> BloomFilter {
        Blueprint::new(params, self).unwrap().build(self).unwrap()
    }

    /// Adds the numbers as the commands do, and returns the answers up to a refusal.
    pub fn add(&self, filter: &mut impl Filter, numbers: impl IntoIterator<Item = u64>) -> Answers {
        let items: Vec<_> = numbers.into_iter().map(u64::to_le_bytes).collect();
        let mut new = Answers::new();
        filter.catch_up(self).unwrap();
        filter.add(items.iter().map(|item| &item[..]), &mut new, self);
        new
    }

    pub fn present(&self, filter: &impl Filter, numbers: impl IntoIterator<Item = u64>) -> usize {
        let items: Vec<_> = numbers.into_iter().map(u64::to_le_bytes).collect();
        let mut found = Answers::new();
        filter.contains(items.iter().map(|item| &item[..]), &mut found, self);
        found.iter().filter(|&&found| found).count()
    }

    pub fn reload<T: Stored>(&self, filter: &T) -> T {
        let mut values = Values::default();
        filter.save(&mut values);
        T::load(filter.rdb_type(), filter.rdb_type().encoding, &mut values, self).unwrap()
    }
}

pub fn digest(filter: &impl Stored) -> Vec<u8> {
    let mut all = Vec::new();
    filter.digest(|part| all.extend(part));
    all
}

/// An RDB value. Numbers are eight bytes, and a string is its length and then its bytes.
#[derive(Default)]
pub struct Values(pub VecDeque<u8>);

impl Values {
    fn take(&mut self, len: usize) -> Result<Vec<u8>> {
        if len <= self.0.len() { Ok(self.0.drain(..len).collect()) } else { Err(Error::Damaged("cut short")) }
    }
}

impl RdbWriter for Values {
    fn unsigned(&mut self, value: u64) {
        self.0.extend(value.to_le_bytes());
    }

    fn double(&mut self, value: f64) {
        RdbWriter::unsigned(self, value.to_bits());
    }

    fn bytes(&mut self, value: &[u8]) {
        RdbWriter::unsigned(self, value.len() as u64);
        self.0.extend(value);
    }
}

impl RdbReader for Values {
    fn unsigned(&mut self) -> Result<u64> {
        Ok(u64::from_le_bytes(self.take(8)?.try_into().unwrap()))
    }

    fn double(&mut self) -> Result<f64> {
        RdbReader::unsigned(self).map(f64::from_bits)
    }

    fn bytes(&mut self) -> Result<Box<[u8]>> {
        let len = RdbReader::unsigned(self)?;
        self.take(len as usize).map(Vec::into)
    }
}
