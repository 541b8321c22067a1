//! A client of the system's OpenCL loader, which is opened on first use.
//!
//! [`raw`] has every entry point under its C name. The wrappers own one reference each and cover the
//! common calls; for the others, pass `raw()` to a function in [`raw`].

mod memory;
mod platform;
mod program;
mod queue;
pub mod raw;

use std::ffi::c_void;
use std::{fmt, mem, ptr};

use opencl_sys::{CL_INVALID_VALUE, CL_SUCCESS, cl_int};

pub use memory::Buffer;
pub use platform::{Context, Device, Platform};
pub use program::{Kernel, Program};
pub use queue::{Event, Queue};

/// A failed call.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    /// The OpenCL status code.
    pub code: cl_int,
    /// The call that failed, or the reason if no call was made. A failed build adds its log.
    pub context: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(code: cl_int, context: impl Into<String>) -> Self {
        Self { code, context: context.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OpenCL error {}: {}", self.code, self.context)
    }
}

// `unwrap` prints this form, and a build log is unreadable when quoted.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Turns the status that `call` returned into a result.
pub fn check(call: &str, code: cl_int) -> Result<()> {
    if code == CL_SUCCESS { Ok(()) } else { Err(Error::new(code, call)) }
}

/// Runs a call that reports its status through a pointer.
pub fn create<T>(call: &str, create: impl FnOnce(*mut cl_int) -> T) -> Result<T> {
    let mut code = CL_SUCCESS;
    let created = create(&mut code);
    check(call, code).map(|()| created)
}

/// Data that can be copied to and from a device as bytes.
///
/// # Safety
/// The type has no padding, and every bit pattern is a value of it.
pub unsafe trait Plain: Copy {}

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: a number or a raw pointer has no padding and no invalid values.
        unsafe impl Plain for $type {}
    )*};
}
plain!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64, *mut c_void);

// SAFETY: an array adds no padding to its elements.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

fn zeroed<T: Plain>(count: usize) -> Vec<T> {
    // SAFETY: every bit pattern is a value of a `Plain` type.
    vec![unsafe { mem::zeroed() }; count]
}

/// A pointer to a list that OpenCL wants to be null when it is empty.
fn list<T>(items: &[T]) -> *const T {
    if items.is_empty() { ptr::null() } else { items.as_ptr() }
}

/// The answer to an info query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Info(Vec<u8>);

impl Info {
    /// Asks `query(size, value, size_ret)` for the answer's size and then for the answer.
    pub fn query(call: &str, query: impl Fn(usize, *mut c_void, *mut usize) -> cl_int) -> Result<Self> {
        let mut size = 0;
        check(call, query(0, ptr::null_mut(), &mut size))?;
        let mut bytes = vec![0u8; size];
        if size > 0 {
            check(call, query(size, bytes.as_mut_ptr().cast(), ptr::null_mut()))?;
        }
        Ok(Self(bytes))
    }

    /// The answer as one value, which must have the answer's size.
    pub fn value<T: Plain>(&self) -> Result<T> {
        if self.0.len() != size_of::<T>() {
            let reason = format!("a query answered {} bytes, not {}", self.0.len(), size_of::<T>());
            return Err(Error::new(CL_INVALID_VALUE, reason));
        }
        Ok(self.values()[0])
    }

    pub fn values<T: Plain>(&self) -> Vec<T> {
        // SAFETY: each chunk is as long as a `T`, and any bytes make one.
        self.0
            .chunks_exact(size_of::<T>())
            .map(|bytes| unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
            .collect()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).trim_end_matches('\0').to_owned()
    }
}

/// Defines the wrapper of one kind of handle.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident, $info:ident) => {
        $(#[$doc])*
        #[derive(Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(*mut std::ffi::c_void);

        // SAFETY: OpenCL objects may be used from any thread. The one exception, setting a kernel's
        // arguments, takes `&mut self`.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}

        impl $name {
            /// Takes over the caller's reference.
            ///
            /// # Safety
            /// `handle` is a live object of this kind.
            pub unsafe fn from_raw(handle: *mut std::ffi::c_void) -> Self {
                Self(handle)
            }

            pub fn raw(&self) -> *mut std::ffi::c_void {
                self.0
            }

            pub fn info(&self, name: u32) -> $crate::client::Result<$crate::client::Info> {
                $crate::client::Info::query(stringify!($info), |size, value, size_ret| {
                    // SAFETY: the handle is live, and `query` passes room for `size` bytes.
                    unsafe { $crate::client::raw::$info(self.0, name, size, value, size_ret) }
                })
            }
        }
    };
    ($(#[$doc:meta])* $name:ident, $info:ident, $retain:ident, $release:ident) => {
        handle!($(#[$doc])* $name, $info);

        impl $name {
            /// Takes a reference of its own.
            ///
            /// # Safety
            /// `handle` is null, which is an error, or a live OpenCL object.
            pub unsafe fn retain(handle: *mut std::ffi::c_void) -> $crate::client::Result<Self> {
                $crate::client::raw::load()?;
                // SAFETY: the caller's promise.
                $crate::client::check(stringify!($retain), unsafe { $crate::client::raw::$retain(handle) })?;
                Ok(Self(handle))
            }

            /// Gives up the reference without releasing it.
            pub fn into_raw(self) -> *mut std::ffi::c_void {
                std::mem::ManuallyDrop::new(self).0
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: `self` owns one reference.
                unsafe { $crate::client::raw::$release(self.0) };
            }
        }
    };
    ($(#[$doc:meta])* $name:ident: Clone, $info:ident, $retain:ident, $release:ident) => {
        handle!($(#[$doc])* $name, $info, $retain, $release);

        impl Clone for $name {
            fn clone(&self) -> Self {
                // SAFETY: `self` keeps the object alive.
                unsafe { $crate::client::raw::$retain(self.0) };
                Self(self.0)
            }
        }
    };
}
use handle;
