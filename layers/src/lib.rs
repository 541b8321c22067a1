//! What OpenCL layers share. A layer implements [`Layer`], which sees every call in one form, and
//! [`export_layer!`] makes it a library that loaders accept.

mod call;
mod entry;
mod loader;
mod place;
mod query;

use std::io::Write;

pub use call::{Call, Handle};
pub use entry::{EntryPoint, Object, Parameter, Shape};
pub use loader::{describe, finish, initialise, next};
pub use place::Place;
pub use query::{query, query_text};

pub trait Layer {
    /// The answer to `CL_LAYER_NAME`.
    const NAME: &'static str;

    /// Handles one call, on the application's thread. It is forwarded afterwards unless this has
    /// forwarded or answered it.
    fn intercept(call: &mut Call<'_>);

    /// Runs once, when the loader unloads the layer or the process exits. It may not call OpenCL.
    fn finish();
}

/// Writes to standard error in one piece, so that the lines of threads and processes do not mix.
pub fn print(text: &str) {
    // With standard error closed there is nobody to tell.
    let _ = std::io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// A status code's name, or else its number.
pub fn status_text(code: cl_api::cl_int) -> String {
    cl_api::status_name(code).map_or_else(|| code.to_string(), str::to_owned)
}

/// Exports the functions of `cl_layer.h`. Each loader skips a layer that lacks its own way to start one.
#[macro_export]
macro_rules! export_layer {
    ($layer:ty) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn clGetLayerInfo(name: u32, room: usize, value: *mut u8, size: *mut usize) -> i32 {
            // SAFETY: the loader passes null or writable pointers.
            unsafe { $crate::describe::<$layer>(name, room, value, size) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn clInitLayer(
            entries: u32,
            target: *const cl_api::Dispatch,
            entries_ret: *mut u32,
            table_ret: *mut *const cl_api::Dispatch,
        ) -> i32 {
            // SAFETY: the loader passes a table of `entries` slots, and null or writable pointers.
            unsafe { $crate::initialise::<$layer>(entries, target, entries_ret, table_ret, std::ptr::null()) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn clInitLayerWithProperties(
            entries: u32,
            target: *const cl_api::Dispatch,
            entries_ret: *mut u32,
            table_ret: *mut *const cl_api::Dispatch,
            properties: *const u64,
        ) -> i32 {
            // SAFETY: as above, and the properties are null or a terminated list.
            unsafe { $crate::initialise::<$layer>(entries, target, entries_ret, table_ret, properties) }
        }

        #[unsafe(no_mangle)]
        extern "C" fn clDeinitLayer() -> i32 {
            $crate::finish::<$layer>();
            cl_api::CL_SUCCESS
        }

        // For loaders without `clDeinitLayer`. An `atexit` handler would run before the destructors of
        // the application's globals, which may still release objects.
        #[used]
        #[unsafe(link_section = ".fini_array")]
        static AT_EXIT: extern "C" fn() = $crate::finish::<$layer>;
    };
}
