//! A native filter of one short layer, in as few bytes as will do. Users keep millions of these.
//!
//! It does only the frequent things itself. For the rest it turns into a [`Layered`] filter.

use std::cell::Cell;

use bytes::{Buf, BufMut};

use super::layered::{Body, Layered};
use crate::base::cpu::Kernel;
use crate::base::error::{Error, Result};
use crate::base::hash::Hash;
use crate::base::memory::bits::Bits;
use crate::base::memory::block::{Block, Mover};
use crate::base::memory::boxed;
use crate::sketch::filter::bloom::chain::Chain;
use crate::sketch::filter::bloom::layer::{BloomLayer, Layout, View};
use crate::sketch::filter::bloom::native::Native;
use crate::sketch::filter::bloom::native::blocked::Blocked;
use crate::sketch::filter::facts::Facts;
use crate::sketch::filter::header;
use crate::sketch::filter::layers::Store;
use crate::sketch::filter::params::{Format, Params};

/// The largest layer that is kept like this. It stays in the CPU's cache, so it needs no prefetching.
const MOST_BYTES: usize = 4096;

#[derive(Debug)]
pub struct Small {
    bits: Box<[u8]>,
    seed: u64,
    error: f64,
    dump_epoch: u8,
    capacity: u16,
    items: u16,
    /// 0 if NONSCALING.
    expansion: u16,
    /// The probes times 16, plus the words of each.
    layout: u8,
}

impl Small {
    /// The layout and the bytes of a filter with checked parameters, if it would be small.
    #[inline(always)]
    pub fn plan(params: &Params) -> Option<(Blocked, usize)> {
        thread_local! {
            /// Filters are created and loaded in long runs with the same parameters.
            static LAST: Cell<([u64; 3], (Blocked, usize))> =
                const { Cell::new(([0; 3], (Blocked { probes: 0, words: 0 }, 0))) };
        }
        if params.format != Format::Native || params.window.is_some() || params.capacity > u16::MAX.into() {
            return None;
        }
        let expansion = if params.scaling { params.expansion } else { 0 };
        let (key, last) = ([params.error.to_bits(), params.capacity, expansion.into()], LAST.get());
        if key.iter().zip(last.0).all(|(ours, theirs)| *ours == theirs) {
            return Some(last.1);
        }
        let layer = Native::plain(params).plan_layer(params.capacity, 0);
        let plan = Some((layer.layout, layer.store.bits.len()))
            .filter(|plan| plan.0.probes < 16 && plan.1 <= MOST_BYTES)?;
        LAST.set((key, plan));
        Some(plan)
    }

    /// `bits` must be as planned for the parameters.
    #[inline(always)]
    pub fn new(params: &Params, layout: Blocked, bits: Box<[u8]>) -> Self {
        let Params { error, scaling, .. } = *params;
        let (seed, expansion) = (params.seed.unwrap_or_default(), if scaling { params.expansion } else { 0 });
        Self {
            bits,
            seed,
            error,
            dump_epoch: 0,
            capacity: params.capacity as u16,
            items: 0,
            expansion,
            layout: layout.probes * 16 + layout.words,
        }
    }

    /// A copy of a whole filter, if it is small.
    pub fn of(filter: &Layered) -> Option<Self> {
        let Layered { body: Body::Native(chain), missing: 0, dump_epoch } = filter else { return None };
        let ([layer], params) = (&*chain.layers, chain.params()) else { return None };
        Self::plan(&params).filter(|&plan| plan == (layer.layout, layer.store.bits.len()))?;
        let small = Self::new(&params, layer.layout, layer.store.bits.bytes().into());
        Some(Self { dump_epoch: (*dump_epoch).try_into().ok()?, items: layer.store.items as u16, ..small })
    }

    pub fn layered(&self) -> Layered {
        let store = Store {
            bits: Bits::adopt(self.bits.clone()),
            capacity: self.capacity.into(),
            items: self.items.into(),
        };
        let chain = Chain::new(Native::plain(&self.params()), BloomLayer { store, layout: self.layout() });
        Layered::whole(Body::Native(chain), self.dump_epoch.into())
    }

    pub fn params(&self) -> Params {
        let (error, expansion, scaling) = (self.error, self.expansion, self.expansion > 0);
        Params {
            error,
            capacity: self.capacity.into(),
            expansion,
            scaling,
            seed: Some(self.seed),
            ..Params::DEFAULT
        }
    }

    pub fn bits(&self) -> Block<'_> {
        Block::of(&self.bits)
    }

    pub fn has_room_for(&self, items: u64) -> bool {
        items <= (self.capacity - self.items).into()
    }

    #[inline(always)]
    fn layout(&self) -> Blocked {
        Blocked { probes: self.layout / 16, words: self.layout % 16 }
    }

    pub fn probes(&self) -> usize {
        self.layout().probes.into()
    }

    pub fn contains(&self, items: &[&[u8]], found: &mut [bool]) {
        Kernel::best().run(
            #[inline(always)]
            |kernel| {
                for (item, found) in items.iter().zip(found) {
                    *found = View { layout: self.layout(), bytes: &self.bits }
                        .holds(kernel, Hash::xxh3(item, self.seed));
                }
            },
        );
    }

    /// Adds items until one is absent and finds the filter full. Returns how many came before that one.
    pub fn add(&mut self, items: &[&[u8]], new: &mut [bool]) -> usize {
        Kernel::best().run(
            #[inline(always)]
            |kernel| {
                for (done, (item, new)) in items.iter().zip(new).enumerate() {
                    let hash = Hash::xxh3(item, self.seed);
                    if !(View { layout: self.layout(), bytes: &self.bits }).holds(kernel, hash) {
                        if self.items == self.capacity {
                            return done;
                        }
                        self.layout().set_all(kernel, &mut self.bits, hash);
                        (self.items, *new) = (self.items + 1, true);
                    }
                }
                items.len()
            },
        )
    }

    /// The whole filter as a header that needs no chunks. An empty one has no bits in it.
    pub fn encode(&self) -> Vec<u8> {
        header::encode(header::WHOLE_VERSION, &self.params(), self.dump_epoch.into(), |out| {
            out.put_u16_le(self.items);
            out.put_slice(if self.items > 0 { &self.bits } else { &[] });
        })
    }

    /// Reads what [`Self::encode`] wrote after the parameters.
    pub fn decode(params: &Params, dump_epoch: u32, input: &mut &[u8]) -> Result<Self> {
        const MISFIT: Error = Error::Damaged("a layer's size does not fit its capacity and error rate");
        let (items, (layout, len)) = (input.try_get_u16_le()?, Self::plan(params).ok_or(MISFIT)?);
        if u64::from(items) > params.capacity {
            return Err(Error::Damaged("a layer holds more items than its capacity"));
        }
        let bits = if items > 0 { input.split_off(..len).ok_or(MISFIT)?.into() } else { boxed::zeroed(len)? };
        Ok(Self {
            items,
            dump_epoch: dump_epoch.try_into().or(Err(MISFIT))?,
            ..Self::new(params, layout, bits)
        })
    }

    pub fn defragment(&mut self, mover: &mut impl Mover) {
        self.bits = mover.shift(std::mem::take(&mut self.bits));
    }
}
