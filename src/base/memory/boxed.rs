//! Boxed slices that change length. Filters keep no spare capacity: there are millions of them.

use crate::base::error::{Error, Result};

pub fn edit<T, R>(slice: &mut Box<[T]>, change: impl FnOnce(&mut Vec<T>) -> R) -> R {
    let mut list = std::mem::take(slice).into_vec();
    let result = change(&mut list);
    *slice = list.into_boxed_slice();
    result
}

pub fn extend<T>(slice: &mut Box<[T]>, more: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) {
    edit(slice, |list| {
        let more = more.into_iter();
        list.reserve_exact(more.len());
        list.extend(more);
    });
}

/// This touches no page of a large block.
#[inline]
pub fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Box<[T]>> {
    bytemuck::try_zeroed_slice_box(len)
        .or(Err(Error::AllocationFailed { needed: (len * size_of::<T>()) as u64 }))
}

/// An empty vector that takes `len` elements without allocating again.
pub fn room_for<T>(len: usize) -> Result<Vec<T>> {
    let (mut room, needed) = (Vec::new(), (len * size_of::<T>()) as u64);
    room.try_reserve_exact(len).map(|()| room).or(Err(Error::AllocationFailed { needed }))
}

pub fn copy<T: Copy>(slice: &[T]) -> Result<Box<[T]>> {
    let mut copy = room_for(slice.len())?;
    copy.extend_from_slice(slice);
    Ok(copy.into_boxed_slice())
}
