//! Stacks for work that may not fit on the host's.
//!
//! Such work moves to another thread, never to another stack of the same thread: garbage collectors
//! scan from a thread's stack pointer to the base that they know.

use std::cell::LazyCell;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::float_mode::FloatMode;
use crate::{Error, Result};

/// Enough for the front end at its nesting limits.
const LARGE: usize = if cfg!(debug_assertions) { 256 << 20 } else { 64 << 20 };

/// What any thread is taken to have free.
const ALWAYS_FREE: usize = 16 << 10;

/// For the frames around the work, and for signal handlers.
const MARGIN: usize = 64 << 10;

/// Runs part of the compiler on a large stack, in the standard floating-point mode. A panic becomes an error.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    on_new_thread(LARGE, work)
}

/// As [`on_large_stack`], for work that needs no more than `bytes`. It stays on this thread if it fits,
/// since on a busy machine waiting for another takes longer than compiling a small kernel does.
pub fn on_stack<T: Send>(bytes: usize, work: impl FnOnce() -> T + Send) -> Result<T> {
    if free_bytes() >= bytes + MARGIN { contain(work) } else { on_new_thread(bytes + MARGIN, work) }
}

/// Runs `work` where this many bytes of stack are free, which is usually on this thread.
pub(crate) fn with_stack<T: Send>(bytes: usize, work: impl FnOnce() -> T + Send) -> Result<T> {
    if bytes <= ALWAYS_FREE || free_bytes() >= bytes + MARGIN {
        Ok(work())
    } else {
        on_new_thread(bytes + MARGIN, work)
    }
}

fn on_new_thread<T: Send>(bytes: usize, work: impl FnOnce() -> T + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name("brolga-compile".into()).stack_size(bytes);
        let thread = builder.spawn_scoped(scope, || contain(work));
        let thread = thread.map_err(|error| Error::OutOfResources(format!("cannot start a thread: {error}")))?;
        thread.join().expect("panics are contained")
    })
}

fn contain<T>(work: impl FnOnce() -> T) -> Result<T> {
    let _mode = FloatMode::enter(false);
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let message = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        Error::Compiler(message.unwrap_or("a panic").into())
    })
}

/// 0 where it is unknown, as on a coroutine's stack.
fn free_bytes() -> usize {
    thread_local!(static STACK: LazyCell<(usize, usize)> = LazyCell::new(stack_extent));
    let (lowest, size) = STACK.try_with(|stack| **stack).unwrap_or_default();
    let free = (&raw const size).addr().wrapping_sub(lowest);
    if free < size { free } else { 0 }
}

fn stack_extent() -> (usize, usize) {
    let (mut attributes, mut lowest, mut size) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only if the first call has filled them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &raw mut lowest, &raw mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    (lowest.addr(), size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        assert_eq!(on_large_stack(|| panic!("lost {}", 7)), Err::<(), _>(Error::Compiler("lost 7".into())));
    }

    #[test]
    fn work_moves_only_when_it_does_not_fit() {
        let here = std::thread::current().id();
        assert_eq!(with_stack(100 << 10, || std::thread::current().id()), Ok(here));
        assert!(with_stack(32 << 20, free_bytes).unwrap() >= 32 << 20);
    }
}
