//! The loader's entry points, under their C names.
//!
//! # Safety
//! Each function has the contract that the OpenCL specification gives it.
//!
//! # Panics
//! Each function panics if there is no loader or the loader lacks it; [`load`] tells beforehand.

use libloading::Library;
use once_cell::sync::OnceCell;

use super::{Error, Result};
use crate::*;

/// The name that every OpenCL loader has on Linux.
pub const LOADER: &str = "libOpenCL.so.1";

/// Opens the loader, once, and gives the functions that it exports.
pub fn load() -> Result<&'static Dispatch> {
    static LOADED: OnceCell<(Library, Dispatch)> = OnceCell::new();
    let loaded = LOADED.get_or_try_init(|| {
        // SAFETY: a loader's initialisers have no preconditions.
        let library = unsafe { Library::new(LOADER) }.map_err(|_| {
            let fix = "install ocl-icd-libopencl1 (Debian, Ubuntu) or ocl-icd (Fedora, Arch, conda-forge)";
            Error::new(CL_PLATFORM_NOT_FOUND_KHR, format!("there is no OpenCL loader ({LOADER}): {fix}"))
        })?;
        let table = resolve(&library);
        Ok((library, table))
    });
    loaded.map(|(_, table)| table)
}

#[cold]
fn missing(name: &str) -> ! {
    match load() {
        Ok(_) => panic!("the OpenCL loader does not export {name}"),
        Err(error) => panic!("{error}"),
    }
}

macro_rules! functions {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {
        fn resolve(library: &Library) -> Dispatch {
            // SAFETY: a loader exports each name with the specification's signature, and stays loaded.
            unsafe { Dispatch { $($name: library.get(concat!(stringify!($name), "\0")).ok().map(|symbol| *symbol),)* } }
        }

        $(
            // The names and parameters are the C API's, and the module's documentation gives the contract.
            #[allow(non_snake_case, clippy::too_many_arguments, clippy::missing_safety_doc)]
            pub unsafe fn $name($($arg: $type),*) -> $result {
                let function = load().ok().and_then(|table| table.$name).unwrap_or_else(|| missing(stringify!($name)));
                // SAFETY: the caller keeps the function's contract.
                unsafe { function($($arg),*) }
            }
        )*
    };
}

for_each_entry_point!(functions);
