//! Working out which untouched pages of a chain a long call will use.

use arrayvec::ArrayVec;

use super::batch_lookup;
use super::chain::{Chain, Scheme};
use super::layer::{Layer, Layout};
use crate::base::cpu::Kernel;
use crate::base::env::Env;
use crate::base::faults::{self, Coming, Faults, LEAST_ITEMS, PageSet};
use crate::base::pages::Touch;
use crate::sketch::filter::batch::Hashes;
use crate::sketch::filter::pending::{BATCH, Pending};

impl<S: Scheme> Chain<S> {
    /// Only the newest layer and those to come can have untouched pages: the others are full.
    pub fn foresee(&self, call: Coming, env: &dyn Env) -> Faults {
        let (newest, mut faults) = (self.newest(), Faults::default());
        let (bytes, is_write) = (newest.store.bits.bytes(), call.touch == Touch::Write);
        let pages_each = newest.layout.probes().div_ceil(1 + u32::from(S::Layout::PAIRED));
        let first_probe = |item: &[u8]| newest.layout.locate(bytes.len(), self.scheme.hash(item), 0);
        let sparse = call.would_fault(bytes, newest.store.items, pages_each, first_probe);
        if !is_write {
            // A lookup that gets past its first probe nearly always finds a member, whose pages are mapped.
            faults.sets.extend(sparse.then(|| PageSet::new(bytes)));
            for set in &mut faults.sets {
                (call.items)().for_each(|item| set.insert(first_probe(item)));
            }
            return faults;
        }
        let coming = self.coming_layers(call.count as u64, env);
        if !sparse && coming.is_empty() {
            return faults;
        }
        let mut layers = coming.iter().zip(self.layers.len()..);
        let (mut layer, mut set) = (newest, sparse.then(|| PageSet::new(bytes)));
        let (mut room, mut items) = (newest.store.capacity - newest.store.items, (call.items)().peekable());
        while items.peek().is_some() {
            let (batch, mut hashes): (ArrayVec<_, BATCH>, _) =
                (items.by_ref().take(BATCH).collect(), Hashes::new());
            self.hash_into(&mut hashes, &batch, 0);
            // Items that are present already take no room.
            let mapped = &self.layers[..self.layers.len() - usize::from(sparse)];
            let mut new = Kernel::best().run(
                #[inline(always)]
                |kernel| batch_lookup::absent(kernel, mapped, 0, &hashes, Pending::all(batch.len())),
            );
            while let Some(item) = new.pop() {
                if room == 0
                    && let Some((next, depth)) = layers.next()
                {
                    faults.sets.extend(set);
                    let len = next.store.bits.len();
                    let spare = || faults.spare(self.place(depth), len, || self.admit(next, env)).ok();
                    (layer, room, set) =
                        (next, next.store.capacity, faults::is_large(len).then(spare).flatten());
                }
                room = room.saturating_sub(1);
                if let Some(set) = &mut set {
                    for probe in 0..layer.layout.probes() {
                        set.insert(layer.layout.locate(layer.store.bits.len(), hashes[item], probe));
                    }
                }
            }
        }
        faults.sets.extend(set);
        faults
    }

    /// The layers that so many new items would add, up to the last large one.
    fn coming_layers(&self, items: u64, env: &dyn Env) -> Vec<Layer<S::Layout>> {
        let (mut layers, newest) = (Vec::new(), self.newest());
        let mut room = newest.store.capacity - newest.store.items;
        while room + (LEAST_ITEMS as u64) < items && self.scheme.may_grow(env) {
            let last = layers.last().unwrap_or(newest);
            let Ok(next) = self.scheme.next_layer(last, self.layers.len() + layers.len()) else { break };
            // Small layers that do not grow are too many to plan twice.
            if next.store.capacity <= last.store.capacity && !faults::is_large(next.store.bits.len()) {
                break;
            }
            room += next.store.capacity;
            layers.push(next);
        }
        layers.truncate(
            layers.iter().rposition(|layer| faults::is_large(layer.store.bits.len())).map_or(0, |at| at + 1),
        );
        layers
    }
}
