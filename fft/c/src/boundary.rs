//! What the three interfaces share: statuses, out-parameters and handles.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fmt::Display;
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

/// Zero is success in all three interfaces.
pub type Status = c_int;

pub struct Failure {
    pub status: Status,
    reason: String,
}

pub type Result<T> = std::result::Result<T, Failure>;

pub fn failure(status: Status, reason: impl Display) -> Failure {
    Failure { status, reason: reason.to_string() }
}

pub fn require(condition: bool, status: Status, reason: impl Display) -> Result<()> {
    if condition { Ok(()) } else { Err(failure(status, reason)) }
}

/// Runs an entry point's body. A panic becomes the status `bug`, and `BROLGA_LOG` shows the reason for any failure.
pub fn enter(library: &str, bug: Status, body: impl FnOnce() -> Result<()>) -> Status {
    let result = panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| Err(failure(bug, "a bug in Brolga")));
    let Err(Failure { status, reason }) = result else { return 0 };
    if std::env::var_os("BROLGA_LOG").is_some_and(|value| !value.is_empty() && value != "0") {
        // There is nowhere to report a failure to write this.
        let _ = writeln!(io::stderr(), "brolga: {library} status {status}: {reason}");
    }
    status
}

/// Where a caller wants a value.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// The place behind an out-parameter, or `status` if it is null.
pub fn place<T>(out: Out<'_, T>, status: Status) -> Result<&mut MaybeUninit<T>> {
    out.ok_or_else(|| failure(status, "the pointer for a result is null"))
}

pub fn give<T>(out: Out<'_, T>, value: T, status: Status) -> Result<()> {
    place(out, status)?.write(value);
    Ok(())
}

/// The version that this copy of the library stands in for, in that library's own encoding.
pub fn release() -> c_int {
    // SAFETY: `link` defines this constant in every library.
    unsafe extern "C" {
        safe static brolga_release: c_int;
    }
    brolga_release
}

/// Objects by number. Numbers are never reused, so a stale handle is always caught.
pub struct Handles<T> {
    kind: &'static str,
    invalid: Status,
    next: AtomicUsize,
    objects: Mutex<BTreeMap<usize, Arc<Mutex<T>>>>,
}

impl<T> Handles<T> {
    /// Numbers start at `first`. A handle that names nothing gives the status `invalid`.
    pub const fn new(kind: &'static str, first: usize, invalid: Status) -> Self {
        Self { kind, invalid, next: AtomicUsize::new(first), objects: Mutex::new(BTreeMap::new()) }
    }

    pub fn add(&self, object: T) -> usize {
        let handle = self.next.fetch_add(1, Ordering::Relaxed);
        self.objects.lock().insert(handle, Arc::new(Mutex::new(object)));
        handle
    }

    fn unknown(&self, handle: usize) -> Failure {
        failure(self.invalid, format_args!("{} {handle} was never created, or was destroyed", self.kind))
    }

    /// Locks one object only, so that the others stay usable.
    pub fn with<R>(&self, handle: usize, body: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let object = self.objects.lock().get(&handle).cloned().ok_or_else(|| self.unknown(handle))?;
        body(&mut object.lock())
    }

    pub fn remove(&self, handle: usize) -> Result<()> {
        let removed = self.objects.lock().remove(&handle);
        removed.map(drop).ok_or_else(|| self.unknown(handle))
    }

    pub fn clear(&self) {
        let objects = std::mem::take(&mut *self.objects.lock());
        drop(objects);
    }
}
