//! The room that each object keeps for the C boundary.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

/// The first field of every API object, so that an object's address can be its handle.
#[repr(C)]
#[derive(Default)]
pub struct Header {
    /// The two words that a loader reads.
    pub dispatch: AtomicUsize,
    pub dispatch_data: AtomicUsize,
    /// Tells handles of different types apart; 0 for an object that the application has not seen.
    pub kind: AtomicU32,
    /// The application's references, as opposed to the runtime's own.
    pub count: AtomicU32,
}

impl Drop for Header {
    /// A handle used after its last release then usually gives an error code.
    fn drop(&mut self) {
        self.kind.store(0, Relaxed);
        std::hint::black_box(self);
    }
}
