//! Allocations as the server's allocator sees them.

/// What every build of the server's allocator aligns its blocks to.
pub const NATURAL_ALIGN: usize = 8;

/// One whole allocation. Only a box can make one, so the allocator may be asked about it.
#[derive(Clone, Copy)]
pub struct Block<'a>(&'a [u8]);

impl<'a> Block<'a> {
    #[allow(clippy::borrowed_box)]
    pub fn of<T: bytemuck::Pod>(block: &'a Box<[T]>) -> Self {
        const { assert!(align_of::<T>() <= NATURAL_ALIGN) };
        Self(bytemuck::cast_slice(block))
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }
}

/// Moves allocations for the server's defragmenter.
pub trait Mover {
    fn shift<T>(&mut self, block: Box<[T]>) -> Box<[T]>;
    /// Where the last call for this value paused, or 0.
    fn resume_at(&self) -> usize;
    /// Whether time is up. If so, the value must stop, and will be called again to go on from `position`.
    fn pause_at(&mut self, position: usize) -> bool;
}
